"""Observing a file before it is corrected. Keyframes cost little to decode, so the frames between two of them are
read only if they are too far apart, or if a cut that matters may lie there."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from streamcorrect.arrays import Mask
from streamcorrect.media.picture import Picture
from streamcorrect.media.spans import Span, TimedPicture
from streamcorrect.observe.cuts import CutDetector, have_same_colours, may_be_cut_between
from streamcorrect.observe.records import Cut, Motion, Observation, Record

Observe = Callable[[Picture, float, bool], Observation]  # a picture, its time, and whether it begins a shot
Track = Callable[[Picture, float, Mask | None], Motion]  # a picture, its time, and the people last seen

_LONGEST_SPAN = 1.6  # intervals between looks
_ALIKE = 0.5  # the overlap of two masks that one mesh suits


def survey(spans: Iterable[Span], observe: Observe, interval: float) -> Iterator[Record]:
    """The records in order of time. Each span's first frame is looked at, and each shot's first and last."""
    walker: _Walker | None = None
    for span in spans:
        if not walker:
            walker = _Walker(observe, interval, span.first)
            yield walker.latest
        elif span.first.time > walker.frame.time:  # in a file that follows another
            yield from walker.walk([span.first])
        if span.next is None or span.next.time - span.first.time > _LONGEST_SPAN * interval:
            yield from walker.walk(span.frames())
        else:
            yield from walker.leap(span, span.next)
    if walker:
        yield from walker.look_at_last_frame()


def survey_every_frame(
    frames: Iterator[TimedPicture], observe: Observe, interval: float, track: Track
) -> Iterator[Record]:
    """The same, with each frame's motion."""
    first = next(frames)
    walker = _Walker(observe, interval, first, track)
    yield track(first.picture, first.time, walker.latest.people)
    yield walker.latest
    yield from walker.walk(frames)
    yield from walker.look_at_last_frame()


class _Walker:
    frame: TimedPicture  # the last that was read
    latest: Observation
    _cuts: CutDetector

    def __init__(self, observe: Observe, interval: float, first: TimedPicture, track: Track | None = None) -> None:
        self._observe, self._interval, self._track = observe, interval, track
        self._arrive(first, observe(first.picture, first.time, True))

    def leap(self, span: Span, landing: TimedPicture) -> Iterator[Record]:
        observation = self._observe(landing.picture, landing.time, False)
        pictures = span.first.picture, landing.picture
        if may_be_cut_between(*pictures) and _would_differ(self.latest, observation, have_same_colours(*pictures)):
            yield from self.walk(span.frames(), until=landing.time)
        if self.latest.time < landing.time:
            yield observation
        self._arrive(landing, observation)

    def walk(self, frames: Iterable[TimedPicture], until: float = np.inf) -> Iterator[Record]:
        """Frame by frame. No look falls due at `until`, where there has been one."""
        for frame in frames:
            if frame.time <= self.frame.time:
                continue
            motion = self._track(frame.picture, frame.time, self.latest.people) if self._track else None
            if is_cut := self._cuts.is_cut(frame.picture) and not (motion and motion.is_continuous):
                yield from self.look_at_last_frame()
                yield Cut((self.frame.time + frame.time) / 2)
            if motion:
                yield motion
            self.frame = frame
            if is_cut or self.latest.time + 0.999 * self._interval <= frame.time < until:
                self.latest = self._observe(frame.picture, frame.time, is_cut)
                yield self.latest

    def look_at_last_frame(self) -> Iterator[Record]:
        if self.frame.time - self.latest.time > self._interval / 4:
            yield self._observe(self.frame.picture, self.frame.time, False)

    def _arrive(self, frame: TimedPicture, observation: Observation) -> None:
        self.frame, self.latest, self._cuts = frame, observation, CutDetector()
        self._cuts.is_cut(frame.picture)


def _would_differ(before: Observation, after: Observation, in_one_place: bool) -> bool:
    """Whether a cut between two looks would part shots that need meshes of their own."""
    if before.lines is not None and not before.camera_speed:  # a fixed camera's mesh fits its lines closely
        return True
    if before.people is None or after.people is None:
        return not in_one_place
    if before.people.any() != after.people.any():
        return True
    both, either = np.minimum(before.people, after.people).sum(), np.maximum(before.people, after.people).sum()
    return bool(both < _ALIKE * either) and not in_one_place
