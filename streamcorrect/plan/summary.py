"""What many observations come to: everywhere that people went, and the lines behind them. Its size is bounded."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from streamcorrect.analysis.records import Observation
from streamcorrect.arrays import Mask, Units
from streamcorrect.networks.student import StudentFlow

_SIDE = 128  # of the masks
_MOST_LINE_SETS = 8
_HEAD_SHARE = 0.3  # of a figure's height
_LIMB_RISE = 0.29  # of the frame's height; the wearer's own arms and legs rise less than this from its bottom edge
_PLAIN_AREA, _PLAIN_PROBABILITY = 0.01, 0.97  # so many pixels so sure need no second look
_WANDERED = 1.4  # times the largest area that one look found
_STRIDE = 0.25  # of the frame's width; people walk this far between two looks
_PART_TIME = 0.8  # the weight of a place that people only pass through; its lines are in view the rest of the time
_BAND_MARGIN = 0.05  # of the frame's height


@dataclass(frozen=True, eq=False)
class People:
    """Masks of the upright frame."""

    bodies: Mask
    heads: Mask
    largest: float  # the most of the frame that they filled at once
    flow: StudentFlow | None = None  # of that moment

    @classmethod
    def of(cls, observation: Observation) -> "People | None":
        if observation.people is None or not observation.people.any():
            return None
        mask = cv2.resize(observation.people, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA) > 0.5
        count, labels, boxes, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
        regions = np.asarray(labels, int)
        tops, heights = boxes[:, cv2.CC_STAT_TOP], boxes[:, cv2.CC_STAT_HEIGHT]
        is_limb = (tops + heights == _SIDE) & (heights < _LIMB_RISE * _SIDE)
        bodies = (~is_limb & (np.arange(count) > 0))[regions]
        if not bodies.any():
            return None
        heads = bodies & (np.arange(_SIDE)[:, None] < (tops + _HEAD_SHARE * heights)[regions])
        return cls(bodies.astype(np.float32), heads.astype(np.float32), float(bodies.mean()))

    def likeness(self, other: "People") -> float:
        return float(np.minimum(self.bodies, other.bodies).sum() / np.maximum(self.bodies, other.bodies).sum())

    def with_paths(self) -> "People":
        """If they have moved, also where they must have passed between the looks, and on their way in and out."""
        if self.bodies.mean() < _WANDERED * self.largest:
            return self
        return replace(self, bodies=_PART_TIME * _bridged(self.bodies), heads=_bridged(self.heads))

    def anywhere(self) -> "People":
        """Anywhere at these heights."""
        margin = np.ones((2 * round(_BAND_MARGIN * _SIDE) + 1, 1), np.uint8)
        bodies, heads = (np.tile(mask.max(axis=1, keepdims=True), _SIDE) for mask in (self.bodies, self.heads))
        return People(_PART_TIME * cv2.dilate(bodies, margin), heads, 1.0)


@dataclass(frozen=True, eq=False)
class Summary:
    people: People | None = None
    line_sets: tuple[Units, ...] = ()  # from looks spread evenly in time
    looks: int = 0
    _doubted: People | None = None  # the last look's, until the next bears them out
    _line_looks: int = 0
    _line_stride: int = 1

    def plus(self, observation: Observation) -> "Summary":
        """A look that misses someone takes nothing away, and one doubtful sighting adds nothing."""
        seen, people = People.of(observation), self.people
        if seen and (self._doubted or _is_plain(observation)):
            people = _joined(_joined(people, self._doubted), seen)
        summary = replace(self, people=people, looks=self.looks + 1, _doubted=seen)
        return summary if observation.lines is None else summary._plus_lines(observation.lines)

    def trusting(self) -> "Summary":
        """For a picture or a shot too short to give a second look."""
        return replace(self, people=_joined(self.people, self._doubted))

    def merged(self, other: "Summary") -> "Summary":
        sets = self.line_sets + other.line_sets
        kept = np.linspace(0, len(sets) - 1, min(len(sets), _MOST_LINE_SETS)).round().astype(int)
        return Summary(_joined(self.people, other.people), tuple(sets[i] for i in kept), self.looks + other.looks)

    def _plus_lines(self, lines: Units) -> "Summary":
        sets, stride = self.line_sets, self._line_stride
        if self._line_looks % stride == 0:
            sets = (*sets, lines)
        if len(sets) > _MOST_LINE_SETS:
            sets, stride = sets[::2], 2 * stride
        return replace(self, line_sets=sets, _line_looks=self._line_looks + 1, _line_stride=stride)


def _is_plain(observation: Observation) -> bool:
    return observation.people is not None and bool(np.mean(observation.people > _PLAIN_PROBABILITY) >= _PLAIN_AREA)


def _joined(first: People | None, second: People | None) -> People | None:
    if not first or not second:
        return first or second
    fuller = max(first, second, key=lambda people: people.largest)
    return replace(fuller, bodies=np.maximum(first.bodies, second.bodies), heads=np.maximum(first.heads, second.heads))


def _bridged(mask: Mask) -> Mask:
    """OpenCV's closing takes what lies beyond the frame for filled, which bridges the gaps to its sides too."""
    return cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((1, round(_STRIDE * _SIDE) | 1), np.uint8))
