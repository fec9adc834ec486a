"""Observing a file before it is corrected. Keyframes cost little to decode, so the frames between two of them are
read only if they are too far apart, or if a cut that matters may lie there."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from streamcorrect.analysis.cuts import CutDetector, have_same_colours, may_be_cut_between
from streamcorrect.analysis.motion.record import Motion
from streamcorrect.analysis.records import Cut, Observation, Record
from streamcorrect.arrays import Mask
from streamcorrect.media.decode.spans import Span, TimedPicture
from streamcorrect.media.picture import Picture

Observe = Callable[[Picture, float, bool], Observation]  # a picture, its time, and whether it begins a shot
Track = Callable[[Picture, float, Mask | None], Motion]  # a picture, its time, and the people last seen

_LONGEST_SPAN = 1.6  # intervals between looks
_ALIKE = 0.5  # the overlap of two masks that one mesh suits
_REMEMBERED, _FAMILIAR = 8, 0.95  # looks; and the share of people, in places that those had, that is no news


def survey(spans: Iterable[Span], observe: Observe, interval: float, relaxes: bool = False) -> Iterator[Record]:
    """The records in order of time. Each span's first frame is looked at, and each shot's first and last. One that
    `relaxes` passes over every other span while people keep to places where they have been."""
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
            yield from walker.leap(span, span.next, relaxes)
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
        self._began = first.time
        self._earlier: deque[Mask] = deque(maxlen=_REMEMBERED)
        self._arrive(first, observe(first.picture, first.time, True))

    def leap(self, span: Span, landing: TimedPicture, relaxes: bool) -> Iterator[Record]:
        pictures = span.first.picture, landing.picture
        may_be_cut = may_be_cut_between(*pictures)
        in_one_place = not may_be_cut or have_same_colours(*pictures)
        goes_on = not may_be_cut or (in_one_place and self.latest.camera_speed > 0)
        if relaxes and goes_on and self.latest.time == span.first.time and self._brought_no_news():
            self._arrive(landing, self.latest)
            return
        observation = self._observe(landing.picture, landing.time, False)
        if may_be_cut and goes_on and self.latest.time < span.first.time:  # it may have turned away and back
            observation = replace(observation, camera_speed=observation.camera_speed or self.latest.camera_speed)
        if self.latest.people is not None:
            self._earlier.append(self.latest.people)
        is_fixed = not self.latest.camera_speed and self.latest.time > self._began  # one look shows no motion
        if may_be_cut and _would_differ(self.latest, observation, in_one_place, is_fixed):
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
            if is_cut := self._cuts.is_cut(frame.picture):
                yield from self.look_at_last_frame()
                yield Cut((self.frame.time + frame.time) / 2)
                self._earlier.clear()
            if motion:
                yield motion
            self.frame = frame
            if is_cut or self.latest.time + 0.999 * self._interval <= frame.time < until:
                self.latest = self._observe(frame.picture, frame.time, is_cut)
                yield self.latest

    def look_at_last_frame(self) -> Iterator[Record]:
        if self.frame.time - self.latest.time > self._interval / 4:
            yield self._observe(self.frame.picture, self.frame.time, False)

    def _brought_no_news(self) -> bool:
        """With nobody in sight, the next look is the one that matters most."""
        people = self.latest.people
        if people is None or not self._earlier:
            return False
        familiar = np.max(self._earlier, axis=0)[people > 0.5] > 0.5
        return bool(familiar.sum() > _FAMILIAR * len(familiar))

    def _arrive(self, frame: TimedPicture, observation: Observation) -> None:
        self.frame, self.latest, self._cuts = frame, observation, CutDetector()
        self._cuts.is_cut(frame.picture)


def _would_differ(before: Observation, after: Observation, in_one_place: bool, is_fixed: bool) -> bool:
    """Whether a cut between two looks would part shots that need meshes of their own."""
    if before.lines is not None and is_fixed:  # a fixed camera's mesh fits its lines closely
        return True
    if before.people is None or after.people is None:
        return not in_one_place
    if before.people.any() != after.people.any():
        return True
    both, either = np.minimum(before.people, after.people).sum(), np.maximum(before.people, after.people).sum()
    return bool(both < _ALIKE * either) and not in_one_place
