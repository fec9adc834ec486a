"""Whatever --follow-at points to, when that is no person: an animal, a vehicle or any other thing.

The stem's features at that place are learned as a class of their own, against the rest of the same frame. Every other
frame of the shot is then searched for that class.
"""

from collections import deque

import cv2
import numpy as np

from streamcorrect.analysis.packing import PackedObservation
from streamcorrect.analysis.records import Observation
from streamcorrect.analysis.visits import Visit
from streamcorrect.arrays import Array, Mask
from streamcorrect.lens.cues import stem_thumbnail
from streamcorrect.lens.footage import Footage
from streamcorrect.networks.student import Student

_REMEMBERED = 120  # visits before the one that is picked, back through which it is followed
_ALIKE = 0.45  # the cosine at which two places show one thing
_LARGEST = 0.4  # of the frame; more is the background
_RIDGE = 1.0
_FOUND = 0.35  # of the score that it had where it was picked
_FINER = 4  # times the features' grid, for its mask


class Picker:
    """It is given the visits at which people are sought. `pick` is a time, and shares of the upright frame."""

    def __init__(self, student: Student, footage: Footage, pick: tuple[float, float, float]) -> None:
        self._student, self._footage, self._pick = student, footage, pick
        self._earlier = deque[tuple[float, Array]](maxlen=_REMEMBERED)
        self._classifier: Array | None = None
        self._found: dict[float, PackedObservation] = {}
        self._is_done = False

    def add(self, visit: Visit) -> None:
        time, is_picked = visit.frame.time, self._classifier is not None
        if visit.begins_shot and time > self._pick[0] and self._earlier:  # it lies after its shot's last visit
            self._learn()
        if visit.begins_shot and not self._is_done:
            self._is_done = is_picked or bool(self._found)
            self._earlier.clear()
        if self._is_done:
            return
        self._earlier.append((time, stem_thumbnail(visit.frame.picture, self._footage)))
        if is_picked:
            self._search()
        elif time >= self._pick[0]:
            self._learn()

    def merged(self, people: tuple[PackedObservation, ...]) -> tuple[PackedObservation, ...]:
        """The observations of people, with the thing in their place through its shot, unless it is one of them."""
        if self._earlier and not self._is_done and self._pick[0] < self._earlier[-1][0] + 1:
            self._learn()
        if not self._found:
            return people
        mask = min(people, key=lambda seen: abs(seen.time - self._pick[0])).unpacked().people
        if mask is not None and cv2.dilate(mask, np.ones((5, 5)))[cell_at(mask, *self._pick[1:])] > 0.5:
            return people
        return tuple(self._found.get(seen.time, seen) for seen in people)

    def _learn(self) -> None:
        _, thumbnail = min(self._earlier, key=lambda earlier: abs(earlier[0] - self._pick[0]))
        self._classifier = classifier_at(self._student.features(thumbnail), *self._pick[1:])
        self._is_done = self._classifier is None
        self._search()

    def _search(self) -> None:
        while self._earlier and self._classifier is not None:
            time, thumbnail = self._earlier.pop()
            mask = mask_of(self._student.features(thumbnail), self._classifier)
            self._found[time] = PackedObservation.of(Observation(time, 0, mask))


def classifier_at(features: Array, x: float, y: float) -> Array | None:
    """The weights that tell the thing at one place from the rest; None if the place is only background."""
    cells, cell = _normalised(features), cell_at(features, x, y)
    _, labels = cv2.connectedComponents((cells @ cells[cell] > _ALIKE).astype(np.uint8))
    thing = labels == labels[cell]
    if thing.mean() > _LARGEST:
        return None
    # Its rim may be either, so it is left out. With fewer cells than channels, the ridge regression is solved by cells.
    known = thing | (cv2.dilate(thing.astype(np.uint8), np.ones((3, 3), np.uint8)) == 0)
    weights = cells[known].T @ np.linalg.solve(
        cells[known] @ cells[known].T + _RIDGE * np.eye(known.sum()), thing[known]
    )
    return (weights / (cells[thing] @ weights).mean()).astype(np.float32)


def mask_of(features: Array, classifier: Array) -> Mask:
    scores = cv2.resize(_normalised(features) @ classifier, None, fx=_FINER, fy=_FINER)
    return (scores > _FOUND).astype(np.float32)


def _normalised(features: Array) -> Array:
    centred = features - features.mean(axis=(0, 1))
    return centred / (np.linalg.norm(centred, axis=-1, keepdims=True) + 1e-9)


def cell_at(grid: Array, x: float, y: float) -> tuple[int, int]:
    row, col = (min(int(share * side), side - 1) for share, side in zip((y, x), grid.shape, strict=False))
    return row, col
