"""Chooses which frames of a file to observe, and finds where its shots begin, from the pictures alone.

Keyframes cost little to decode. The frames between two of them are read only if the two are too far apart, or if a cut
may lie between them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import inf

from streamcorrect.analysis.cuts import CutDetector, have_same_colours, may_be_cut_between
from streamcorrect.analysis.travel import camera_travel, sketch
from streamcorrect.lens.footage import ROUNDING
from streamcorrect.media.decode.intervals import KeyframeInterval, TimedPicture
from streamcorrect.media.decode.seeking import Spacing

_USUAL_LEAP, _LONGEST_LEAP = 0.9, 1.6  # between keyframes, as multiples of the time between observations
_CLOSEST_KEYFRAMES = 0.45  # seconds; nearer ones cost as much as decoding every frame


@dataclass(frozen=True)
class Visit:
    frame: TimedPicture
    begins_shot: bool = False
    is_optional: bool = False  # true for a keyframe of a shot that clearly continues
    is_new_view: bool = False  # the camera has turned far since the last visit


class Cuts:
    """The cut detector, together with the cuts that are known already."""

    def __init__(self, known: Sequence[float] = ()) -> None:
        self._known, self._detector, self._time = known, CutDetector(), inf

    def are_known_between(self, earlier: float, later: float) -> bool:
        return any(earlier + ROUNDING < time <= later + ROUNDING for time in self._known)

    def begins_shot(self, frame: TimedPicture) -> bool:
        """Whether this frame begins a shot. Frames must be consecutive, except where `leap_to` has skipped some."""
        previous, self._time = self._time, frame.time
        return self._detector.is_cut(frame.picture) or previous == inf or self.are_known_between(previous, frame.time)

    def leap_to(self, frame: TimedPicture) -> None:
        self._detector = CutDetector()
        self.begins_shot(frame)


class Sampler:
    """Takes every frame, and picks one in each `interval` of seconds, and each shot's first and last."""

    def __init__(self, interval: float) -> None:
        self._interval = interval
        self.frame: TimedPicture | None = None  # the last frame that was read
        self.visited_at = -inf

    def visits(self, frame: TimedPicture, begins_shot: bool) -> Iterator[Visit]:
        if begins_shot:
            yield from self.end_shot()
        self.frame = frame
        if begins_shot or frame.time >= self.visited_at + 0.999 * self._interval:
            self.visited_at = frame.time
            yield Visit(frame, begins_shot)

    def end_shot(self) -> Iterator[Visit]:
        if self.frame and self.frame.time - self.visited_at > self._interval / 4:
            self.visited_at = self.frame.time
            yield Visit(self.frame)


def keyframe_spacing(seconds: float) -> Spacing:
    """Return the spacing that suits observations about `seconds` apart."""
    return Spacing(_CLOSEST_KEYFRAMES, max(_USUAL_LEAP * seconds, _CLOSEST_KEYFRAMES), _LONGEST_LEAP * seconds)


def keyframe_visits(
    intervals: Iterable[KeyframeInterval], seconds: float, known_cuts: Sequence[float] = ()
) -> Iterator[Visit]:
    """Yield the frames to observe in order of time, about `seconds` apart."""
    cuts, sampler = Cuts(known_cuts), Sampler(seconds)
    is_at_rest = False  # whether the camera stood still through the last interval; one frame cannot show that

    def read(frames: Iterable[TimedPicture]) -> Iterator[Visit]:
        for frame in frames:
            if not sampler.frame or frame.time > sampler.frame.time:
                yield from sampler.visits(frame, cuts.begins_shot(frame))

    for interval in intervals:
        first, landing = interval.first, interval.next
        yield from read([first])  # this frame is new only at the start of a file
        if landing is None or landing.time - first.time > _LONGEST_LEAP * seconds:
            yield from read(interval.frames())
            continue
        is_new_view = may_be_cut_between(first.picture, landing.picture)
        may_hold_cut = is_new_view and (is_at_rest or not have_same_colours(first.picture, landing.picture))
        if is_read := may_hold_cut or cuts.are_known_between(first.time, landing.time):
            yield from read(interval.frames())
        else:
            cuts.leap_to(landing)
        if sampler.visited_at < landing.time:
            sampler.frame, sampler.visited_at = landing, landing.time
            yield Visit(landing, is_optional=not is_read, is_new_view=is_new_view)
        is_at_rest = not camera_travel(sketch(first.picture), sketch(landing.picture))
    yield from sampler.end_shot()
