"""Lucas-Kanade tracking of points between two grey pictures. It knows nothing of lenses."""

from typing import NamedTuple

import cv2
import numpy as np

from streamcorrect.arrays import Array

_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.01)
_LIGHT_CELLS = 24  # across the long side; light is taken to be even over three of them
_NOISE = 4  # grey levels, which evening the light must not turn into texture


class Tracked(NamedTuple):
    points: Array  # (n, 2): where each one went
    found: Array  # (n,) of bool
    mismatch: Array  # (n,): the mean difference between its two windows, in grey levels


def find_corners(grey: Array, count: int, spacing: float, quality: float = 0.01, usable: Array | None = None) -> Array:
    """Up to `count` points (n, 2) that can be tracked, at least `spacing` pixels apart."""
    corners = cv2.goodFeaturesToTrack(grey, count, quality, spacing, mask=usable, blockSize=5)
    return np.zeros((0, 2), np.float32) if corners is None else corners.reshape(-1, 2)


def track(before: Array, after: Array, points: Array, window: int = 15, levels: int = 4) -> Tracked:
    """Where points (n, 2) of the first picture lie in the second."""
    if not len(points):
        return Tracked(points, np.zeros(0, bool), np.zeros(0))
    moved, found, mismatch = cv2.calcOpticalFlowPyrLK(  # type: ignore[call-overload]
        before, after, points, None, winSize=(window, window), maxLevel=levels, criteria=_STOP
    )
    return Tracked(moved, found[:, 0] > 0, mismatch[:, 0])


def track_both_ways(before: Array, after: Array, points: Array, within: float = 0.5) -> Tracked:
    """A point counts as found only if tracking it back brings it `within` so many pixels of where it began."""
    there = track(before, after, points)
    back = track(after, before, there.points)
    returned = np.hypot(*(back.points - points).T) < within
    return there._replace(found=there.found & back.found & returned)


def follow(before: Array, after: Array, count: int = 80) -> tuple[Array, Array]:
    """Those of the first picture's `count` best corners that are found again: their places (n, 2) in each picture."""
    corners = find_corners(before, count, np.hypot(*before.shape) / 30)
    tracked = track_both_ways(before, after, corners, within=1)
    return corners[tracked.found], tracked.points[tracked.found]


def evenly_lit(grey: Array) -> Array:
    """The picture with one brightness and contrast all over, so that points can be tracked through a flash."""
    size, levels = grey.shape[::-1], grey.astype(np.float32)
    cells = [max(1, round(_LIGHT_CELLS * side / max(size))) for side in size]

    def local_mean(values: Array) -> Array:
        return cv2.resize(cv2.blur(cv2.resize(values, cells, interpolation=cv2.INTER_AREA), (3, 3)), size)

    detail = levels - local_mean(levels)
    return (128 + 32 * detail / (local_mean(np.abs(detail)) + _NOISE)).clip(0, 255).astype(np.uint8)
