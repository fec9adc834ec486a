"""Which way is down through a shot, and how far a view is from level."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from streamcorrect.arrays import Array, Rays
from streamcorrect.plan.camera.spring import Spring
from streamcorrect.telemetry.gyro.log import resampled

_STRAY = np.radians(2)  # a sighting of the vertical counts half when it is this far from the others
_MEMORY, _BIN = 2.5, 0.25  # seconds of motion
_STEEP = np.cos(np.radians([80, 60]))  # between these pitches, level loses its meaning
_KEPT = 0.8  # of the earlier sightings' weight, at each new one
_EASING = 2.0  # radians a second


def world_downs(moving: Array, sightings: Rays, by_eye: bool) -> Rays:
    """From each frame's weighted sighting in the world's frame, or zero. The world's frame drifts, but only in the
    seconds that the camera has been `moving`, so a fixed camera gets one answer.

    Sightings `by_eye` may be plainly wrong. An accelerometer's strays are the camera's own jolts, which cancel.
    """
    bins = (moving / _BIN).round().astype(int)
    weights = np.ones(len(bins))
    for stray in _STRAY * np.array([8, 3, 1, 1] if by_eye else [1]):
        sums = np.zeros((bins[-1] + 1, 3))
        np.add.at(sums, bins, sightings * weights[:, None])
        sums = gaussian_filter1d(sums, _MEMORY / _BIN, axis=0, mode="constant", truncate=6)
        seen = np.flatnonzero(sums.any(axis=1))
        downs = _unit(resampled(moving / _BIN, seen, sums[seen] / np.linalg.norm(sums[seen], axis=1, keepdims=True)))
        weights = 1 / (1 + np.square(_unit(sightings) - downs).sum(axis=1) / stray**2) ** 2
    return downs


class CausalLevel:
    """The same with no sight of the future."""

    def __init__(self) -> None:
        self._seen, self._has_begun = np.zeros(3), False
        self._down: Spring | None = None

    def see(self, down: Rays, is_fixed: bool) -> None:
        if self._seen.any():
            apart = np.linalg.norm(_unit(down) - _unit(self._seen))
            if is_fixed and apart < _STRAY:  # a fixed camera's horizon must not wander
                return
            down = down / (1 + (apart / _STRAY) ** 2)
        self._seen = _KEPT * self._seen + down

    def advance(self, shown: Rotation, step: float) -> None:
        """If down is first found after the shot has begun, the view eases over from the pose that is `shown`."""
        if self._seen.any():
            self._down = self._down or Spring(shown.apply([0, 1, 0]) if self._has_begun else _unit(self._seen))
            self._down.toward(_unit(self._seen), _EASING, step)
        self._has_begun = True

    def levelled(self, pose: Rotation, gaze: Rotation) -> Rotation:
        if not self._down:
            return pose
        roll, _, matters = tilt((pose * gaze).inv().apply(self._down.value))
        return pose * Rotation.from_rotvec(-roll * matters * gaze.apply([0, 0, 1]))


def tilt(downs: Rays) -> tuple[Array, Array, Array]:
    """For down in a view's frame: its roll from level, clockwise; the slopes of that by a turn about each of the
    view's axes; and how much it matters, from 0 to 1."""
    x, y, z = np.moveaxis(_unit(downs), -1, 0)
    flat = np.maximum(x * x + y * y, 1e-6)
    slopes = np.stack([-x * z / flat, -y * z / flat, np.ones_like(z)], axis=-1)
    return np.arctan2(x, y), slopes, np.interp(np.sqrt(flat), _STEEP, (0, 1))


def _unit(vectors: Rays) -> Rays:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)
