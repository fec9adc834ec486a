"""Shrinks a plane by averaging. OpenCV does that slowly unless it is halving, so whole boxes are summed first."""

import cv2

from streamcorrect.arrays import Array, Size

_LARGEST_BOX = 8  # samples a side; so many bytes still sum to 16 bits


def averaged(samples: Array, size: Size) -> Array:
    across, down = (_box_side(length, wanted) for length, wanted in zip(samples.shape[::-1], size, strict=True))
    if max(across, down) > 2:
        samples = _box_means(samples, across, down)
    elif min(across, down) == 2:
        samples = halved(samples)
    return cv2.resize(samples, size, interpolation=cv2.INTER_AREA)


def halved(samples: Array) -> Array:
    """An odd last row or column is left out."""
    even = samples[: samples.shape[0] // 2 * 2, : samples.shape[1] // 2 * 2]
    return cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _box_side(length: int, wanted: int) -> int:
    """Boxes must tile the plane. They must tile each new sample too, or else be small beside it."""
    most = length // wanted if length % wanted == 0 else length // (2 * wanted)
    tiled = most if length % wanted == 0 else length
    return max((side for side in range(1, min(most, _LARGEST_BOX) + 1) if tiled % side == 0), default=1)


def _box_means(samples: Array, across: int, down: int) -> Array:
    rows = samples.reshape(-1, down, samples.shape[1]).sum(axis=1, dtype=f"u{2 * samples.itemsize}")
    sums: Array = sum((rows[:, column::across] for column in range(1, across)), rows[:, ::across])
    return ((sums + across * down // 2) // (across * down)).astype(samples.dtype)
