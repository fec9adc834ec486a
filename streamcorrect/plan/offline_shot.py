"""A shot that has been observed to its end: a few views, with weights that the camera's own motion hides.

Time is measured in *cover*: how many pixels the warp may have slid unnoticed. A fixed camera gives none, so its shot
has one view. A moving camera's shot is cut into passages of equal cover. Each boundary gets a view that suits both of
its passages, and through a passage the weights go from one boundary's view to the next. So whoever is in the picture
is provided for by both.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from streamcorrect.analysis.records import Observation
from streamcorrect.arrays import Rays
from streamcorrect.geometry.mesh import eased
from streamcorrect.lens.model import Lens
from streamcorrect.plan.summary import Summary

FitRays = Callable[[Summary, Lens], Rays]

_HIDDEN_SHARE, _FASTEST_SLIDE = 0.1, 15.0  # of the camera's speed; and pixels of a 1080p frame a second
_PASSAGE = 400.0  # of cover: half as much again as any two views differ by
_RANK = 6
_ALIKE = 0.6  # the overlap of people's masks at which two boundaries share a view
_FEWEST_LOOKS = 3  # that can bear each other out


class OfflineShot:
    def __init__(self, fit: FitRays) -> None:
        self._fit = fit
        self._times, self._cover = list[float](), list[float]()
        self._speeds = (0.0, 0.0)
        self._previous: Summary | None = None
        self._passage, self._passages = Summary(), 0
        self._summaries: list[Summary] = []
        self._boundaries: list[int] = []  # each one's summary
        self._fitted: list[Summary] | None = None

    def add(self, observation: Observation) -> None:
        self._advance(observation)
        if self._cover[-1] >= (self._passages + 1) * _PASSAGE:
            self._end_passage()
        self._passage = self._passage.plus(observation)

    def rays(self, time: float, lens: Lens) -> Rays:
        """Once this has been called, the shot is closed."""
        summaries = self._fitted = self._fitted or self._closed()
        if len(summaries) == 1:
            return self._fit(summaries[0], lens)
        place = max(float(np.interp(time, self._times, self._cover)) / _PASSAGE - 1, 0)
        first, second = (self._boundaries[min(int(place) + step, len(self._boundaries) - 1)] for step in (0, 1))
        if first == second or not place % 1:
            return self._fit(summaries[first], lens)
        return eased(self._fit(summaries[first], lens), self._fit(summaries[second], lens), place % 1)

    def _advance(self, observation: Observation) -> None:
        """The camera may have rested for part of an interval, so each counts at the least speed around it."""
        speed = min(*self._speeds, observation.camera_speed)
        self._speeds = (self._speeds[1], observation.camera_speed)
        if len(self._times) > 1:
            elapsed = min(self._times[-1] - self._times[-2], _PASSAGE / _FASTEST_SLIDE)
            self._cover[-1] += elapsed * min(_HIDDEN_SHARE * speed, _FASTEST_SLIDE)
        if len(self._cover) > 3 and self._cover[-1] == self._cover[-4]:
            del self._times[-3], self._cover[-3]  # a camera at rest takes no memory
        self._times.append(observation.time)
        self._cover.append(self._cover[-1] if self._cover else 0.0)

    def _end_passage(self) -> None:
        if self._previous:
            self._boundaries.append(self._shared(self._previous.merged(self._passage)))
        self._previous, self._passage, self._passages = self._passage, Summary(), self._passages + 1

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

    def _closed(self) -> list[Summary]:
        if self._previous:
            self._end_passage()
        else:
            self._summaries = [self._passage if self._passage.looks >= _FEWEST_LOOKS else self._passage.trusting()]
        return [replace(each, people=each.people and each.people.with_paths()) for each in self._summaries]


def _likeness(first: Summary, second: Summary) -> float:
    if first.people and second.people:
        return first.people.likeness(second.people)
    return -1 if first.people or second.people else 1
