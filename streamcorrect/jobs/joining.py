"""Which files `--join` makes one: a recording's chapters, and like-named files whose times follow on."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from streamcorrect.errors import MediaError
from streamcorrect.jobs.chapters import recordings
from streamcorrect.media.decode.reader import layout_of, open_clip
from streamcorrect.media.metadata.tags import recorded_at

NOT_JOINED = "Joined nothing to it, as no file follows on in time; to join others, list them and name one output"
_SLACK = 2.5  # seconds; cameras give their times in whole ones
_GOPRO = re.compile(r"G(OPR|[XHP]\d\d)\d{4}")  # whose names tell exactly which files belong together
_TIME_IN_NAME = re.compile(r"(20\d{6})[_-]?(\d{6})")

Recording = list[Path]


@dataclass(frozen=True)
class _Facts:
    layout: object
    began: datetime | None
    seconds: float


def joined(videos: Sequence[Path], named: set[Path]) -> list[Recording]:
    """Files that the user `named` are joined unless their times or names tell against it."""
    groups = recordings(videos)
    uses = Counter(_series_of(group[0]) for group in groups)
    series: dict[object, list[Recording]] = {}
    for group in groups:
        key = _series_of(group[0])
        is_loose = group[0] in named and uses[key] == 1 and not _GOPRO.fullmatch(group[0].stem.upper())
        series.setdefault(None if is_loose else key, []).append(group)
    return [recording for members in series.values() for recording in _merged(members, named)]


def following(source: Path) -> tuple[Path, ...]:
    """The files beside it that carry its recording on."""
    alike = {source, *(path for path in source.parent.iterdir() if path.suffix.lower() == source.suffix.lower())}
    groups = recordings(sorted(alike))
    own = next(group for group in groups if source in group)
    later = [group for group in groups[groups.index(own) + 1 :] if _series_of(group[0]) == _series_of(own[0])]
    recording = next(_merged([own, *later], set()))
    return tuple(recording[recording.index(source) + 1 :])


def _series_of(path: Path) -> object:
    """Its name less its numbers, which keeps a dashcam's front and rear apart."""
    return path if _GOPRO.fullmatch(path.stem.upper()) else (path.parent, re.sub(r"\d+", "#", path.name.upper()))


def _merged(groups: list[Recording], named: set[Path]) -> Iterator[Recording]:
    recording = list(groups[0])
    for group in groups[1:]:
        if _follows(recording[-1], group[0], both_named={recording[-1], group[0]} <= named):
            recording += group
        else:
            yield recording
            recording = list(group)
    yield recording


def _follows(earlier: Path, later: Path, both_named: bool) -> bool:
    first, second = _facts(earlier), _facts(later)
    if not first or not second or first.layout != second.layout:
        return False
    if not first.began or not second.began or first.began == second.began:
        return both_named
    return abs((second.began - first.began).total_seconds() - first.seconds) <= _SLACK


def _facts(path: Path) -> _Facts | None:
    with suppress(MediaError), open_clip(path) as clip:
        began = recorded_at(clip.tags) or _time_in_name(path)
        return _Facts((layout_of(clip.container), clip.orientation), began, clip.duration)
    return None


def _time_in_name(path: Path) -> datetime | None:
    if found := _TIME_IN_NAME.search(path.stem):
        with suppress(ValueError):
            return datetime.strptime(found[1] + found[2], "%Y%m%d%H%M%S").replace(tzinfo=UTC)
    return None
