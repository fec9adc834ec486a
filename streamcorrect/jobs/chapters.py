"""A recording that the camera split into files."""

import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import av

from streamcorrect.errors import MediaError
from streamcorrect.media.reader import Clip, open_clip

_NAMES = (
    r"(?P<series>G[XH])(?P<chapter>\d\d)(?P<clip>\d{4})",
    r"(?P<series>G)(?:OPR|P(?P<chapter>\d\d))(?P<clip>\d{4})",
    r"(?P<series>DJI)_(?P<clip>\d{4})(?:_(?P<chapter>\d{3}))?",
)
# The smoothers forget within the first of these, in seconds, and look no further ahead than the second.
_LEAD_IN, _LEAD_OUT = 8.0, 1.5


def recordings(videos: Iterable[Path]) -> list[list[Path]]:
    """The files, grouped into recordings, each in order. A missing chapter ends a recording."""
    numbered: dict[object, list[tuple[int, Path]]] = {}
    for path in videos:
        found = next(filter(None, (re.fullmatch(name, path.stem.upper()) for name in _NAMES)), None)
        key = (path.parent, path.suffix.lower(), found["series"], found["clip"]) if found else path
        numbered.setdefault(key, []).append((int(found["chapter"] or 0) if found else 0, path))
    groups: list[list[Path]] = []
    for chapters in numbered.values():
        last = -2
        for number, path in sorted(chapters):
            if number != last + 1:
                groups.append([])
            groups[-1].append(path)
            last = number
    return groups


@dataclass(frozen=True)
class Chapters:
    """A file's neighbours in its recording. Any of them may be broken, and is then passed over."""

    before: tuple[Path, ...] = ()
    after: tuple[Path, ...] = ()

    def elapsed(self) -> float:
        """The seconds that the recording had run when this file began."""
        return sum(map(_duration, self.before))

    def lead_in(self, clip: Clip) -> Generator[tuple[av.VideoFrame, float]]:
        """The frames just before the clip's, with their times from its start."""
        for path in self.before[-1:]:
            length = _duration(path)
            yield from ((frame, time - length) for frame, time in _frames(path, clip, max(length - _LEAD_IN, 0), None))

    def lead_out(self, clip: Clip) -> Generator[tuple[av.VideoFrame, float]]:
        for path in self.after[:1]:
            yield from ((frame, time + clip.duration) for frame, time in _frames(path, clip, 0, _LEAD_OUT))


def _duration(path: Path) -> float:
    with suppress(MediaError), open_clip(path) as clip:
        return clip.duration
    return 0


def _frames(path: Path, like: Clip, start: float, end: float | None) -> Iterator[tuple[av.VideoFrame, float]]:
    with suppress(MediaError), open_clip(path, start, end) as clip:
        for frame in clip.frames() if clip.size == like.size else ():
            clip.packets.clear()
            yield frame, (frame.time or 0) + start
