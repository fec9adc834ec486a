"""Collects one observer's observations through a recording."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from streamcorrect.analysis.observer import Begun, Observer, Sight
from streamcorrect.analysis.packing import PackedObservation
from streamcorrect.analysis.records import Observation
from streamcorrect.analysis.visits import Visit
from streamcorrect.arrays import Mask

_REMEMBERED = 8  # how many earlier masks of people are kept
_FAMILIAR = 0.95  # people are nothing new if this share of their mask lies where people have been


class Series:
    """A series of observations. With `relaxes`, it skips every other optional visit while people keep to places where
    they have been."""

    def __init__(self, observer: Observer, relaxes: bool = False) -> None:
        self._observer, self._relaxes = observer, relaxes
        self._packed: list[PackedObservation] = []
        self._latest: Observation | None = None
        self._earlier: deque[Mask] = deque(maxlen=_REMEMBERED)
        self._has_skipped = False

    @property
    def observations(self) -> tuple[PackedObservation, ...]:
        return tuple(self._packed)

    def add(self, visit: Visit) -> None:
        if finish := self.begin(visit):
            self.keep(finish())

    def keep(self, observation: PackedObservation) -> None:
        """Take the results of `begin`, in the same order."""
        self._packed.append(observation)

    def begin(self, visit: Visit, sight: Sight | None = None) -> Callable[[], PackedObservation] | None:
        """Return the rest of the visit's work, which any thread may do, or None if the visit is skipped."""
        has_skipped, self._has_skipped = self._has_skipped, False
        if self._relaxes and visit.is_optional and not has_skipped and self._brought_no_news():
            self._has_skipped = True
            return None
        seen, rest = self._observer.begin(visit.frame.picture, visit.frame.time, visit.begins_shot, sight)
        if has_skipped and visit.is_new_view and self._latest:  # the camera may have turned away and back
            seen = replace(seen, camera_speed=seen.camera_speed or self._latest.camera_speed)
        if visit.begins_shot:
            self._earlier.clear()
        elif self._latest and self._latest.people is not None:
            self._earlier.append(self._latest.people)
        self._latest = seen
        return lambda: PackedObservation.of(self._kept(Begun(seen, rest).finished()))

    def _kept(self, seen: Observation) -> Observation:
        return seen

    def _brought_no_news(self) -> bool:
        """Whether the people last seen were all in familiar places. This is false with nobody in sight, since the next
        observation then matters most."""
        if not self._latest or self._latest.people is None or not self._earlier:
            return False
        familiar = np.max(self._earlier, axis=0)[self._latest.people > 0.5] > 0.5
        return bool(familiar.sum() > _FAMILIAR * len(familiar))


class Silhouettes(Series):
    """A series that keeps binary masks of people and drops the probabilities, since it has several masks a second."""

    def _kept(self, seen: Observation) -> Observation:
        return Observation(seen.time, seen.camera_speed, None if seen.people is None else seen.people.round())


class Downs(Series):
    """A series that keeps only the direction of gravity."""

    def _kept(self, seen: Observation) -> Observation:
        return Observation(seen.time, seen.camera_speed, down=seen.down)
