"""A shot that has been observed to its end gets a few views, and changes between them only as the camera's own motion
hides it.

That motion earns a *drift budget*: the pixels by which the warp may have slid unnoticed. A fixed camera earns none, so
its shot has one view. A moving camera's shot is cut into segments of equal budget. Each boundary gets a view that suits
the segments on both sides, and through a segment the warp blends from one boundary's view to the next. So whoever is in
the picture is provided for by both views.
"""

from dataclasses import dataclass, replace

import numpy as np

from streamcorrect.analysis.records import Observation
from streamcorrect.arrays import Array
from streamcorrect.plan.summary import Summary

_HIDDEN_SHARE = 0.1  # of the camera's speed
_FASTEST_SLIDE = 15.0  # pixels of a 1080p frame a second
_SEGMENT = 400.0  # pixels of budget; one and a half times the most by which two views differ
_RANK = 6
_ALIKE = 0.6  # the overlap of people's masks at which two boundaries share a view
_FEWEST_OBSERVATIONS = 3  # that can bear each other out


@dataclass(frozen=True, eq=False)
class Schedule:
    """Which of a shot's views is shown when."""

    times: Array
    budgets: Array  # earned by each of those times
    boundaries: tuple[int, ...]  # each one's view

    def blend(self, time: float) -> tuple[int, int, float]:
        """Two views, and how far the warp has gone from the first to the second."""
        place = max(float(np.interp(time, self.times, self.budgets)) / _SEGMENT - 1, 0)
        first, second = (self.boundaries[min(int(place) + step, len(self.boundaries) - 1)] for step in (0, 1))
        return first, second, place % 1


class OfflineShot:
    """Add every observation, and then `close` it."""

    def __init__(self) -> None:
        self._times, self._budgets = list[float](), list[float]()
        self._speeds = (0.0, 0.0)
        self._previous: Summary | None = None
        self._segment, self._segments = Summary(), 0
        self._summaries: list[Summary] = []
        self._boundaries: list[int] = []

    def add(self, observation: Observation) -> None:
        self._advance(observation)
        if self._budgets[-1] >= (self._segments + 1) * _SEGMENT:
            self._end_segment()
        self._segment = self._segment.plus(observation)

    def close(self) -> tuple[list[Summary], Schedule | None]:
        """A summary for each view. With only one, there is no schedule."""
        if self._previous:
            self._end_segment()
        else:
            is_short = self._segment.observations < _FEWEST_OBSERVATIONS
            self._summaries = [self._segment.trusting() if is_short else self._segment]
        summaries = [replace(each, people=each.people and each.people.with_paths()) for each in self._summaries]
        schedule = Schedule(np.array(self._times), np.array(self._budgets), tuple(self._boundaries))
        return summaries, schedule if len(summaries) > 1 else None

    def _advance(self, observation: Observation) -> None:
        """The camera may have rested for part of an interval, so each counts at the least speed around it."""
        speed = min(*self._speeds, observation.camera_speed)
        self._speeds = (self._speeds[1], observation.camera_speed)
        if len(self._times) > 1:
            elapsed = min(self._times[-1] - self._times[-2], _SEGMENT / _FASTEST_SLIDE)
            self._budgets[-1] += elapsed * min(_HIDDEN_SHARE * speed, _FASTEST_SLIDE)
        if len(self._budgets) > 3 and self._budgets[-1] == self._budgets[-4]:
            del self._times[-3], self._budgets[-3]  # a camera at rest takes no memory
        self._times.append(observation.time)
        self._budgets.append(self._budgets[-1] if self._budgets else 0.0)

    def _end_segment(self) -> None:
        if self._previous:
            self._boundaries.append(self._shared(self._previous.merged(self._segment)))
        self._previous, self._segment, self._segments = self._segment, Summary(), self._segments + 1

    def _shared(self, summary: Summary) -> int:
        """Which of the shot's few summaries takes this one in."""
        likeness = [_likeness(summary, other) for other in self._summaries]
        is_new = max(likeness, default=0) < _ALIKE
        if is_new and (len(self._summaries) < _RANK or max(likeness) < 0 or not summary.people):
            self._summaries.append(summary)
            return len(self._summaries) - 1
        nearest = int(np.argmax(likeness))
        self._summaries[nearest] = self._summaries[nearest].merged(summary)
        return nearest


def _likeness(first: Summary, second: Summary) -> float:
    if first.people and second.people:
        return first.people.likeness(second.people)
    return -1 if first.people or second.people else 1
