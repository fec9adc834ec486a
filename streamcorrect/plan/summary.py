"""Many observations pooled: everywhere that people went, the lines behind them, and any burnt-in text.

A summary's size is bounded, however long its footage.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from streamcorrect.analysis.records import Observation
from streamcorrect.arrays import Mask, Units
from streamcorrect.plan.figures import weighted_figures
from streamcorrect.plan.text_tally import TextTally

_SIDE = 128  # of the masks
_MOST_LINE_SETS = 8
_PLAIN_AREA, _PLAIN_PROBABILITY = 0.01, 0.97  # a sighting this large and this sure needs no confirmation
_WANDERED = 1.4  # people have moved if they have covered this many times their largest area in one observation
_STRIDE = 0.25  # of the frame's width; people walk this far between two observations
_PART_TIME = 0.8  # the weight of a place that people only pass through; its lines are in view the rest of the time
_BAND_MARGIN = 0.05  # of the frame's height


@dataclass(frozen=True, eq=False)
class People:
    """Masks of the upright frame. Bodies are weighted by how much of each is seen."""

    bodies: Mask
    heads: Mask
    largest: float  # the largest share of the frame that they filled at once

    @classmethod
    def of(cls, observation: Observation) -> "People | None":
        if observation.people is None or not observation.people.any():
            return None
        mask = cv2.resize(observation.people, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA) > 0.5
        bodies, heads = weighted_figures(mask, observation.people.shape[1] / observation.people.shape[0])
        return cls(bodies, heads, float(np.mean(bodies > 0))) if bodies.any() else None

    def likeness(self, other: "People") -> float:
        return float(np.minimum(self.bodies, other.bodies).sum() / np.maximum(self.bodies, other.bodies).sum())

    def with_paths(self) -> "People":
        """If they have moved, this adds where they must have passed between observations, and entered and left."""
        if np.mean(self.bodies > 0) < _WANDERED * self.largest:
            return self
        return replace(self, bodies=_PART_TIME * _bridged(self.bodies), heads=_bridged(self.heads))

    def anywhere(self) -> "People":
        """People right across the frame, at the heights where these are."""
        margin = np.ones((2 * round(_BAND_MARGIN * _SIDE) + 1, 1), np.uint8)
        bodies, heads = (np.tile(mask.max(axis=1, keepdims=True), _SIDE) for mask in (self.bodies, self.heads))
        return People(_PART_TIME * cv2.dilate(bodies, margin), heads, 1.0)


@dataclass(frozen=True, eq=False)
class Summary:
    people: People | None = None
    line_sets: tuple[Units, ...] = ()  # from observations spread evenly in time
    observations: int = 0
    text: TextTally = TextTally()  # noqa: RUF009 (frozen)
    _doubted: People | None = None  # the last observation's, until the next confirms them
    _line_observations: int = 0
    _line_stride: int = 1

    def plus(self, observation: Observation) -> "Summary":
        """An observation that misses someone takes nothing away, and one doubtful sighting adds nothing."""
        seen, people = People.of(observation), self.people
        if seen and (self._doubted or _is_plain(observation)):
            people = _joined(_joined(people, self._doubted), seen)
        text = self.text.plus(observation.burnt_in)
        summary = replace(self, people=people, observations=self.observations + 1, text=text, _doubted=seen)
        return summary if observation.lines is None else summary._plus_lines(observation.lines)

    def trusting(self) -> "Summary":
        """With doubtful sightings counted too: for a photo, or a shot too short to confirm them."""
        return replace(self, people=_joined(self.people, self._doubted), text=self.text.trusting())

    def merged(self, other: "Summary") -> "Summary":
        sets = self.line_sets + other.line_sets
        kept = np.linspace(0, len(sets) - 1, min(len(sets), _MOST_LINE_SETS)).round().astype(int)
        people, text = _joined(self.people, other.people), self.text.merged(other.text)
        return Summary(people, tuple(sets[i] for i in kept), self.observations + other.observations, text)

    def _plus_lines(self, lines: Units) -> "Summary":
        sets, stride = self.line_sets, self._line_stride
        if self._line_observations % stride == 0:
            sets = (*sets, lines)
        if len(sets) > _MOST_LINE_SETS:
            sets, stride = sets[::2], 2 * stride
        return replace(self, line_sets=sets, _line_observations=self._line_observations + 1, _line_stride=stride)


def _is_plain(observation: Observation) -> bool:
    return observation.people is not None and bool(np.mean(observation.people > _PLAIN_PROBABILITY) >= _PLAIN_AREA)


def _joined(first: People | None, second: People | None) -> People | None:
    if not first or not second:
        return first or second
    bodies, heads = np.maximum(first.bodies, second.bodies), np.maximum(first.heads, second.heads)
    return People(bodies, heads, max(first.largest, second.largest))


def _bridged(mask: Mask) -> Mask:
    """OpenCV's closing treats what lies beyond the frame as filled, so gaps to the frame's sides are bridged too."""
    return cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((1, round(_STRIDE * _SIDE) | 1), np.uint8))
