"""Looks for people in the frames between observations, which only a GPU has time for.

Observing every frame would cost the CPU several milliseconds each, and give a false alarm thirty times the chances. So
a frame is kept only if it plainly shows people in a new place."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import groupby, islice

import numpy as np

from streamcorrect.analysis.observer import Observer
from streamcorrect.analysis.packing import PackedObservation
from streamcorrect.analysis.records import Observation
from streamcorrect.analysis.regions import believed
from streamcorrect.arrays import Mask
from streamcorrect.media.decode.intervals import TimedPicture
from streamcorrect.media.picture import Picture

BATCH = 8  # frames; larger batches save an H200 only a tenth of a millisecond a frame, and would delay a live view
_SURE = 0.97  # the probability of a person
_LEAST_NEW = 0.01  # of the frame


class Lookout:
    """`find_in_each` gives the mask of each picture in a batch, or no masks once its device has failed."""

    def __init__(self, find_in_each: Callable[[Sequence[Picture]], list[Mask]], observer: Observer) -> None:
        self._find_in_each, self._observer = find_in_each, observer
        self._known: Mask | None = None  # where people have been seen, from the last observation on

    def start_from(self, observation: Observation) -> None:
        self._known = None if observation.people is None else observation.people > 0.5

    def news(self, frames: Sequence[TimedPicture]) -> Observation | None:
        """Return an observation of the frame that shows the most that is new, if the frame before bears it out.
        `frames` are consecutive, and at most `BATCH`."""
        masks = self._find_in_each([frame.picture for frame in frames])
        if len(masks) < 2 or self._known is None:
            return None
        new_shares = np.mean((np.array(masks) > _SURE) & ~self._known, axis=(1, 2))
        lasting = np.minimum(new_shares[:-1], new_shares[1:])
        if lasting.max() < _LEAST_NEW:
            return None
        best = int(lasting.argmax()) + 1
        if self._known.any():
            seen = Observation(frames[best].time, 0.0, believed(masks[best]))
        else:  # lines are sought only beside people, so there are none yet to keep straight
            seen = self._observer(frames[best].picture, frames[best].time, begins_shot=True)
        self._known |= masks[best] > 0.5
        return seen


def with_passers_by(
    observed: Sequence[PackedObservation], frames: Iterable[TimedPicture], lookout: Lookout
) -> tuple[PackedObservation, ...]:
    """Return a recording's observations, and between them whatever the lookout finds in its frames."""
    found: list[PackedObservation] = []
    for count, between in groupby(frames, lambda frame: bisect_right(observed, frame.time, key=_time_of)):
        if not count:
            continue
        lookout.start_from(observed[count - 1].unpacked())
        # The planner counts an interval at the least speed around it, and splitting the interval must not raise that.
        speed = min(seen.camera_speed for seen in observed[count - 1 : count + 2])
        while batch := list(islice(between, BATCH)):
            if news := lookout.news(batch):
                found.append(PackedObservation.of(replace(news, camera_speed=speed)))
    return tuple(sorted([*observed, *found], key=_time_of))


def _time_of(seen: PackedObservation) -> float:
    return seen.time
