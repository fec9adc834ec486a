"""Which way is down through a shot, and how far a view is from level."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from streamcorrect.arrays import Array, Rays
from streamcorrect.observe.gyro.log import resampled

STRAY = np.radians(2)  # a sighting of the vertical counts half when it is this far from the others
_MEMORY, _BIN = 2.5, 0.25  # seconds of motion
_STEEP = np.cos(np.radians([80, 60]))  # between these pitches, level loses its meaning


def world_downs(moving: Array, sightings: Rays, by_eye: bool) -> Rays:
    """From each frame's weighted sighting in the world's frame, or zero. The world's frame drifts, but only in the
    seconds that the camera has been `moving`, so a fixed camera gets one answer.

    Sightings `by_eye` may be plainly wrong. An accelerometer's strays are the camera's own jolts, which cancel.
    """
    bins = (moving / _BIN).round().astype(int)
    weights = np.ones(len(bins))
    for stray in (8 * STRAY, 3 * STRAY, STRAY, STRAY) if by_eye else (STRAY,):
        sums = np.zeros((bins[-1] + 1, 3))
        np.add.at(sums, bins, sightings * weights[:, None])
        sums = gaussian_filter1d(sums, _MEMORY / _BIN, axis=0, mode="constant", truncate=6)
        seen = np.flatnonzero(sums.any(axis=1))
        downs = _unit(resampled(moving / _BIN, seen, sums[seen] / np.linalg.norm(sums[seen], axis=1, keepdims=True)))
        weights = 1 / (1 + np.square(_unit(sightings) - downs).sum(axis=1) / stray**2) ** 2
    return downs


def tilt(downs: Rays) -> tuple[Array, Array, Array]:
    """For down in a view's frame: its roll from level, clockwise; the slopes of that by a turn about each of the
    view's axes; and how much it matters, from 0 to 1."""
    x, y, z = np.moveaxis(_unit(downs), -1, 0)
    flat = np.maximum(x * x + y * y, 1e-6)
    slopes = np.stack([-x * z / flat, -y * z / flat, np.ones_like(z)], axis=-1)
    return np.arctan2(x, y), slopes, np.interp(np.sqrt(flat), _STEEP, (0, 1))


def _unit(vectors: Rays) -> Rays:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)
