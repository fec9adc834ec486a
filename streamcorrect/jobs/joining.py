"""Which files `--join` makes one: a recording's chapters, and one camera's like-named files whose times follow on."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from streamcorrect.errors import MediaError
from streamcorrect.jobs.chapters import recordings
from streamcorrect.media.decode.reader import layout_of, open_clip
from streamcorrect.media.metadata.tags import recorded_at

NOT_JOINED = "Joined nothing to it, as no file follows on in time; to join others, list them and name one output"
_SLACK = 2.5  # seconds; cameras give their times in whole seconds
_GOPRO = re.compile(r"G(OPR|[XHP]\d\d)\d{4}")  # these names tell exactly which files belong together
_TIME_IN_NAME = re.compile(r"(20\d\d)[-_.]?(\d\d)[-_.]?(\d\d)[-_T ]?(\d\d)[-_.]?(\d\d)[-_.]?(\d\d)")
_CAMERA_IN_NAME = re.compile(r"(?<![A-Z])(?:CH|CHN|CHANNEL|CAM|CAMERA)[-_ ]?\d\d?(?!\d)")

Recording = list[Path]


@dataclass(frozen=True)
class _Facts:
    layout: object
    began: datetime | None
    seconds: float


def joined(videos: Sequence[Path], named: set[Path]) -> list[Recording]:
    """Group the videos. Those that the user `named` are joined unless their times or names tell against it."""
    groups, joiner = recordings(videos), _Joiner(named)
    uses = Counter(_series_of(group[0]) for group in groups)
    series: dict[object, list[Recording]] = {}
    for group in groups:
        key, name = _series_of(group[0]), group[0].stem.upper()
        is_loose = group[0] in named and uses[key] == 1 and not _GOPRO.fullmatch(name)
        series.setdefault(tuple(_CAMERA_IN_NAME.findall(name)) if is_loose else key, []).append(group)
    return [recording for members in series.values() for recording in joiner.merged(members)]


def following(source: Path) -> tuple[Path, ...]:
    """The files beside `source` that carry its recording on."""
    alike = {source, *(path for path in source.parent.iterdir() if path.suffix.lower() == source.suffix.lower())}
    groups = recordings(sorted(alike))
    own = next(group for group in groups if source in group)
    series = [group for group in groups if _series_of(group[0]) == _series_of(own[0])]
    recording = next(recording for recording in _Joiner(set()).merged(series) if source in recording)
    return tuple(recording[recording.index(source) + 1 :])


def _series_of(path: Path) -> object:
    """The name without its numbers, except a camera's own. That keeps front and rear apart, and CH1 and CH2."""
    if _GOPRO.fullmatch(path.stem.upper()):
        return path
    name = path.name.upper()
    return path.parent, re.sub(r"\d+", "#", name), *_CAMERA_IN_NAME.findall(name)


class _Joiner:
    def __init__(self, named: set[Path]) -> None:
        self._named, self._facts = named, cache(_read_facts)

    def merged(self, series: list[Recording]) -> Iterator[Recording]:
        """Yield the recordings that a series of like-named groups makes."""
        for first, *later in self._by_camera(series):
            recording = list(first)
            for group in later:
                if self._follows(recording[-1], group[0]):
                    recording += group
                else:
                    yield recording
                    recording = list(group)
            yield recording

    def _by_camera(self, series: list[Recording]) -> list[list[Recording]]:
        """Files that were filmed at the same time are from different cameras, so a number in which their names differ
        tells the cameras apart."""
        numbers = {group[0]: re.findall(r"\d+", _TIME_IN_NAME.sub("", group[0].stem)) for group in series}
        telling = {
            place
            for paths in (self._simultaneous(list(numbers)) if series[1:] else ())
            for place, pair in enumerate(zip(*(numbers[path] for path in paths), strict=False))
            if pair[0] != pair[1]
        }
        cameras: dict[tuple[str, ...], list[Recording]] = {}
        for group in series:
            camera = tuple(number for place, number in enumerate(numbers[group[0]]) if place in telling)
            cameras.setdefault(camera, []).append(group)
        return list(cameras.values())

    def _simultaneous(self, paths: list[Path]) -> Iterator[tuple[Path, Path]]:
        """Yield pairs of files of which one began early in the other."""
        known = ((self._facts(path), path) for path in paths)
        timed = sorted((facts.began.timestamp(), facts.seconds, path) for facts, path in known if facts and facts.began)
        for index, (began, seconds, path) in enumerate(timed):
            for other_began, _, other in timed[index + 1 :]:
                if other_began - began >= max(seconds - _SLACK, seconds / 2):
                    break
                if other_began > began or self._equal_dates_count(path, other):
                    yield path, other

    def _follows(self, earlier: Path, later: Path) -> bool:
        first, second = self._facts(earlier), self._facts(later)
        if not first or not second or first.layout != second.layout:
            return False
        if not first.began or not second.began:
            return {earlier, later} <= self._named
        if first.began == second.began:
            return not self._equal_dates_count(earlier, later)
        return abs((second.began - first.began).total_seconds() - first.seconds) <= _SLACK

    def _equal_dates_count(self, first: Path, second: Path) -> bool:
        """Pieces cut from one file share its date, so files that the user named may have equal dates and still follow
        on. A recorder puts the time in the name as well."""
        return not {first, second} <= self._named or bool(_time_in_name(first) and _time_in_name(second))


def _read_facts(path: Path) -> _Facts | None:
    with suppress(MediaError), open_clip(path, threads=1) as clip:
        began = recorded_at(clip.tags) or _time_in_name(path)
        return _Facts((layout_of(clip.container), clip.orientation), began, clip.duration)
    return None


def _time_in_name(path: Path) -> datetime | None:
    if found := _TIME_IN_NAME.search(path.stem):
        with suppress(ValueError):
            return datetime.strptime("".join(found.groups()), "%Y%m%d%H%M%S").replace(tzinfo=UTC)
    return None
