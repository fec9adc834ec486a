"""The same scene points in pairs of frames between which the camera has moved."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.geometry.tracking import find_corners, track_both_ways

POINTS = 120  # in each pair

_CORNERS = 200
_FEWEST = 30
_WANTED_MOVE, _LEAST_MOVE, _FIXED = 0.085, 0.02, 0.002  # shares of the diagonal
_QUICK_STEP = 0.012
_MOST_STEPS = 56
_MOST_PAIRS = 16


@dataclass(frozen=True)
class Pairs:
    points: Array  # (pairs, 2, POINTS, 2), pixels
    present: Array  # (pairs, POINTS); a pair with fewer points is padded

    @classmethod
    def of(cls, runs: list[list[Array]], usable: Array) -> "Pairs":
        runs = [run for run in runs if len(run) > 1]
        found = [pair for run in runs for pair in _followed(run, usable, max(3, _MOST_STEPS // len(runs)))]
        found = found[:: -(-len(found) // _MOST_PAIRS) or 1]
        points, present = np.zeros((len(found), 2, POINTS, 2)), np.zeros((len(found), POINTS), bool)
        for index, pair in enumerate(found):
            points[index] = pair[:, np.arange(POINTS) % pair.shape[1]]
            present[index, : pair.shape[1]] = True
        return cls(points, present)

    def __getitem__(self, chosen: Array) -> "Pairs":
        return Pairs(self.points[chosen], self.present[chosen])


def _followed(run: list[Array], usable: Array, steps: int) -> Iterator[Array]:
    """Pairs (2, points, 2) along a run of frames. Where the camera is slow, frames are skipped."""
    diagonal, at, stride = float(np.hypot(*run[0].shape)), 0, 1
    start = now = np.zeros((0, 2), np.float32)
    while steps > 0 and at < len(run) - 1:
        if not len(start):
            start = now = _corners(run[at], usable, diagonal)
        to, steps = min(at + stride, len(run) - 1), steps - 1
        moved, good = _step(run[at], run[to], now, usable)
        lost = good.sum() < _FEWEST
        if not lost:
            quick = np.percentile(np.hypot(*(moved - now)[good].T), 70) > _QUICK_STEP * diagonal
            start, now, stride = start[good], moved[good], stride if quick else 2 * stride
        at, stride = to, 1 if lost else stride
        distances = np.hypot(*(now - start).T) / diagonal
        moving = distances > _FIXED  # handlebars and overlays go with the camera
        travel = np.median(distances[moving]) if moving.sum() >= _FEWEST else 0
        if lost or travel > _WANTED_MOVE or steps == 0 or at == len(run) - 1:
            if travel > _LEAST_MOVE:
                yield np.stack([start[moving], now[moving]])
            start = now = start[:0]


def _corners(grey: Array, usable: Array, diagonal: float) -> Array:
    return 2 * find_corners(cv2.pyrDown(grey), _CORNERS, diagonal / 75, 0.003, usable[::2, ::2].copy())


def _step(before: Array, after: Array, points: Array, usable: Array) -> tuple[Array, Array]:
    """Where the points went, and which of them come back to where they were."""
    if len(points) < _FEWEST:
        return points, np.zeros(len(points), bool)
    moved, found, _ = track_both_ways(before, after, points)
    x, y = moved.round().clip(0, np.subtract(usable.shape[::-1], 1)).astype(int).T
    return moved, found & (usable[y, x] > 0)
