"""The files of one recording, read as one video on one clock."""

import hashlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import dropwhile
from math import inf
from pathlib import Path

from streamcorrect.errors import MediaError
from streamcorrect.lens.footage import ROUNDING, Footage, Runs
from streamcorrect.lens.tags import CameraTags, find_mark
from streamcorrect.media.decode.intervals import (
    KeyframeInterval,
    TimedPicture,
    every_frame,
    every_frame_from,
    keyframe_intervals,
)
from streamcorrect.media.decode.opening import is_stream
from streamcorrect.media.decode.ranges import KeyframeRange, keyframe_ranges, range_count
from streamcorrect.media.decode.reader import Clip, open_clip
from streamcorrect.media.decode.sampling import PLACES, Keyframes, sample_runs
from streamcorrect.media.decode.seeking import SEEKABLE, Spacing
from streamcorrect.settings import Settings
from streamcorrect.telemetry.cameras import camera_tags

_PIECES, _PIECE = 16, 1 << 20  # how many pieces of a file are hashed, and the bytes in each
_AROUND_A_TRIM = 30.0  # seconds either side in which other shots may show the lens
_SEEK_EARLY = 0.1  # seconds, since a trim begins at the nominal rate's next frame


@dataclass(frozen=True)
class Chapter:
    """One file of a recording, identified by its content and not by its name."""

    digest: str
    start: float  # seconds into the recording
    duration: float


class Recording:
    """An open `clip`, with the files that come `before` and `after` it. Those that are broken, or have another frame
    size, are passed over.

    The clock starts at 0 in the first file. If the settings trim the clip, only that part of it is observed."""

    def __init__(self, clip: Clip, settings: Settings, before: Sequence[Path] = (), after: Sequence[Path] = ()) -> None:
        self.path, self._settings = clip.path, settings
        self.is_trimmed = bool(settings.start or settings.end)
        self.rate, self._is_seekable = float(clip.rate), clip.kind in SEEKABLE
        #: Each file, and the seconds that the recording had run when it began.
        self.starts: dict[Path, float] = {}
        self.duration = 0.0
        self._durations: dict[Path, float] = {}
        self._sampled: Keyframes = {}  # keyframes of the clip that were decoded to find its lens, kept for reuse
        for path in (*before, clip.path, *after):
            if path == clip.path:
                self._append(clip)
                continue
            with suppress(MediaError), open_clip(path) as chapter:
                if chapter.size == clip.size:
                    self._append(chapter)
        #: What the clip's own clock reads when ours reads 0.
        self.origin = float(clip.shift - clip.skipped) - self.starts[clip.path]

    @property
    def footage(self) -> Footage:
        """The footage as the first file describes it, so that all chapters get one lens."""
        return replace(self._facts, sample=self._sample, frames=self.frames_from, weights=self._settings.weights)

    @cached_property
    def chapters(self) -> dict[Path, Chapter]:
        return {path: Chapter(_digest(path), start, self._durations[path]) for path, start in self.starts.items()}

    @property
    def observed(self) -> tuple[float, float]:
        """The start and end of the part that is observed, in seconds."""
        if not self.is_trimmed:
            return 0, self.duration or inf
        start, end = self.span_of(self.path)
        return start + (self._settings.start or 0), min(start + (self._settings.end or inf), end)

    def span_of(self, path: Path) -> tuple[float, float]:
        return self.starts[path], self.starts[path] + (self._durations[path] or inf)

    def keyframe_intervals(self, spacing: Spacing) -> Generator[KeyframeInterval]:
        settings = self._settings
        for path in self._observed_files:
            known = self._sampled if path == self.path else {}
            trim = settings.start, settings.end
            yield from keyframe_intervals(path, spacing, *trim, settings.fps, self.starts[path], known)

    def keyframe_ranges(self) -> list[KeyframeRange]:
        """Return the ranges of the files that are observed, or none if the recording is best read in one piece."""
        start, end = self.observed
        if self._settings.fps or not self._is_seekable or end == inf or range_count((end - start) * self.rate) == 1:
            return []
        trim = self._settings.start, self._settings.end
        return [span for path in self._observed_files for span in keyframe_ranges(path, trim)]

    def frames(self, span: KeyframeRange | None = None, threads: int = 1) -> Generator[TimedPicture]:
        """Yield the frames that are observed: all of them, or those from the start of one of the ranges on, which are
        decoded by so many `threads`."""
        files = self._observed_files
        if span:
            files = files[files.index(span.path) + 1 :]
            with self._reading(span.path):
                yield from every_frame_from(span, self.starts[span.path], threads)
        for path in files:
            yield from self._frames_of(path, self._settings.start, self._settings.end)

    def frames_from(self, time: float | None) -> Generator[TimedPicture]:
        """Yield the frames that are observed, and those near a trim. Given a `time`, yield only those from then on."""
        first, last = self.observed if self.is_trimmed else (0, inf)
        first = first - _AROUND_A_TRIM if time is None else time - _SEEK_EARLY
        for path, start in self.starts.items():
            since, until = first - start, last + _AROUND_A_TRIM - start
            if until > 0 and since < (self._durations[path] or inf):
                frames = self._frames_of(path, max(since, 0), until if until < inf else None)
                yield from dropwhile(lambda frame: time is not None and frame.time < time - ROUNDING, frames)

    def forget_frames(self) -> None:
        self._sampled.clear()

    @property
    def _observed_files(self) -> list[Path]:
        return [self.path] if self.is_trimmed else list(self.starts)

    def _append(self, clip: Clip) -> None:
        if not self.starts:
            self._facts = clip_footage(clip)
        self.starts[clip.path], self._durations[clip.path] = self.duration, clip.duration
        self.duration += clip.duration

    def _sample(self) -> Runs:
        for path in self.starts:
            yield from sample_runs(path, self._sampled if path == self.path else None, -(-PLACES // len(self.starts)))

    def _frames_of(self, path: Path, start: float | None, end: float | None) -> Iterator[TimedPicture]:
        with self._reading(path):
            yield from every_frame(path, start, end, self._settings.fps, self.starts[path])

    def _reading(self, path: Path) -> AbstractContextManager[None]:
        """Ignore damage in another chapter, since the job that corrects it reports that."""
        return suppress(*[MediaError] * (path != self.path))


def clip_footage(clip: Clip) -> Footage:
    tags, sample = CameraTags(mark=find_mark(clip.comment)), None
    if not is_stream(clip.path):
        tags, sample = replace(camera_tags(clip.path, clip.size), mark=tags.mark), partial(sample_runs, clip.path)
    return Footage(clip.size, float(clip.pixel_aspect), clip.orientation, clip.siting, tags, sample)


def _digest(path: Path) -> str:
    """Hash a file's size and pieces from all through it. Reading all of it from a card would take minutes."""
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for piece in range(min(_PIECES, -(-size // _PIECE))):
            file.seek(max(piece * _PIECE, piece * (size - _PIECE) // (_PIECES - 1)))
            digest.update(file.read(_PIECE))
    return digest.hexdigest()[:32]
