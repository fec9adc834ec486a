"""Corners followed from frame to frame, about one to each cell of a grid."""

from functools import cached_property, lru_cache

import cv2
import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.geometry.mesh import to_pixels, unit_grid
from streamcorrect.geometry.tracking import evenly_lit, track
from streamcorrect.lens.model import Lens
from streamcorrect.views.margins import margins

_CELLS = 220
_WINDOW = 16  # pixels; OpenCV takes eight at a time, so 15 would cost nearly twice as much
_EDGE = 6  # pixels; a window that reaches past the picture's edge sticks to it
_WEAKEST = 2e-5  # of OpenCV's least eigenvalue; the noise on a blank wall stays below it
_MOST_MISMATCH = 0.5  # of a window's contrast
_MOST_EVEN_MISMATCH = 14  # grey levels of an evenly lit picture
_RELIT = 4  # grey levels; a greater change of light drags a point off its corner
_LOST = 0.2  # of the points


class Corners:
    """Of one grey picture, whose `lens` is of its size."""

    def __init__(self, grey: Array, lens: Lens) -> None:
        self._grey, self._usable = grey, _usable(lens)
        half = cv2.pyrDown(grey)
        self._strength = cv2.cornerMinEigenVal(half, 5) * self._usable
        mean, square = cv2.boxFilter(half, cv2.CV_32F, (7, 7)), cv2.sqrBoxFilter(half, cv2.CV_32F, (7, 7))
        self._mean, self._variance = mean, square - mean * mean

    def found_again(self, earlier: "Corners", points: Array) -> tuple[Array, Array]:
        """Where an earlier picture's points (n, 2) are in this one, and which of them were found."""
        moved, found, mismatch = track(earlier._grey, self._grey, points, _WINDOW)
        found &= mismatch < _MOST_MISMATCH * np.sqrt(_at(earlier._variance, points).clip(0))
        relit = np.abs(_at(self._mean, moved) - _at(earlier._mean, points)) > _RELIT
        if (relit | ~found).sum() > _LOST * len(points) and _is_relit(earlier._mean, self._mean):
            moved, found, mismatch = track(earlier._evenly_lit, self._evenly_lit, points, _WINDOW)
            found &= mismatch < _MOST_EVEN_MISMATCH
        return moved, found & _at(self._usable, moved)

    @cached_property
    def _evenly_lit(self) -> Array:
        return evenly_lit(self._grey)

    def spread(self, points: Array) -> tuple[Array, Array]:
        """Which points to keep, the first in each cell; and the best corners (n, 2) of the cells that have none."""
        side = max(4, round((self._strength.size / _CELLS) ** 0.5))
        padded = np.pad(self._strength, [(0, -length % side) for length in self._strength.shape])
        rows, cols = (length // side for length in padded.shape)
        cells = padded.reshape(rows, side, cols, side).swapaxes(1, 2).reshape(rows * cols, -1)

        sound = np.flatnonzero(_at(self._strength, points) > _WEAKEST)
        col, row = (points[sound] // (2 * side)).astype(int).T
        taken, first = np.unique(row * cols + col, return_index=True)
        empty = np.setdiff1d(np.flatnonzero(cells.max(axis=1) > 2 * _WEAKEST), taken, assume_unique=True)
        best = cells[empty].argmax(axis=1)
        fresh = np.column_stack([empty % cols * side + best % side, empty // cols * side + best // side])
        return np.sort(sound[first]), 2 * fresh.astype(np.float32)


@lru_cache(maxsize=4)
def _usable(lens: Lens) -> Array:
    """At half the size."""
    half = ((lens.size[0] + 1) // 2, (lens.size[1] + 1) // 2)
    return margins(lens, lens.rays(to_pixels(unit_grid(half), lens.size))).min(axis=-1) > _EDGE


def _is_relit(before: Array, after: Array) -> bool:
    """Whether the picture, or a broad band of it, has become brighter or darker."""
    bands = cv2.resize(after - before, (1, 4), interpolation=cv2.INTER_AREA)
    return bool(np.abs(bands).max() > _RELIT)


def _at(half_size: Array, points: Array) -> Array:
    col, row = (np.nan_to_num(points) / 2).round().clip(0, np.subtract(half_size.shape[::-1], 1)).astype(int).T
    return half_size[row, col]
