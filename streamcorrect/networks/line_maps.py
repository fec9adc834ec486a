"""Straight lines, drawn as a map that a network can read."""

import numpy as np

from streamcorrect.arrays import Array, Size

LINE_CHANNELS = 7
_SAMPLES = 48  # a line
_SAG_GAIN = 50  # so that a wide lens's sag is of size 1


def resampled(curves: Array, points: int) -> Array:
    """Curves (n, any, 2) with another number of points each."""
    where, known = np.linspace(0, curves.shape[1] - 1, points), np.arange(curves.shape[1])
    return np.maximum(1 - np.abs(where[:, None] - known), 0) @ curves


def line_map(curves: Array, cells: Size, aspect: float, weight: float = 1) -> Array:
    """For each cell (rows, cols, channels): how much line runs through it, which way, and how far off its chord.

    `curves` (n, points, 2) are in view units. Each counts by its length and by `weight`.
    """
    units = resampled(curves, _SAMPLES)
    points = units @ np.array([aspect, 1j]) / np.hypot(aspect, 1)  # complex, in half-diagonals
    chords = points[:, -1:] - points[:, :1] + 1e-9
    direction = np.broadcast_to(chords / np.abs(chords), points.shape)
    sag = _SAG_GAIN * 1j * direction * ((points - points[:, :1]) / direction).imag
    parts = [part for value in (direction**2, direction**4, sag) for part in (value.real, value.imag)]
    amounts = weight * np.abs(chords) ** 2 * np.ones(points.shape) * np.prod(cells) ** 0.5 / _SAMPLES

    x, y = ((units + 1) / 2 * cells).astype(int).clip(0, np.subtract(cells, 1)).transpose(2, 0, 1)
    cell = (y * cells[0] + x).ravel()
    sums = np.stack([np.bincount(cell, (amounts * part).ravel(), cells[0] * cells[1]) for part in (1, *parts)], axis=-1)
    return (sums / np.sqrt(sums[:, :1] + 1e-3)).reshape(cells[1], cells[0], LINE_CHANNELS).astype(np.float32)
