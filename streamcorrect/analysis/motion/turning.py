"""A gyro's rotations beside those that the pictures show, and how well the two agree."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from streamcorrect.arrays import Array
from streamcorrect.telemetry.gyro.log import GyroLog

SLOW = 0.8  # seconds; slower turning is left out of a comparison, since bias and parallax are in it

# Roll has a gain of its own, since a focal length that is only a guess scales the other two axes.
_POOLING = np.array([[1, 1, 0.05], [1, 1, 0.05], [0.05, 0.05, 1]])


@dataclass(frozen=True, eq=False)
class Turning:
    """The pictures' rotations (n - 1, 3) between frames at some `times`, and whether each is known."""

    times: Array
    rotations: Array
    known: Array

    def part(self, first: int, end: int) -> "Turning":
        """Of those rotations."""
        return Turning(self.times[first : end + 1], self.rotations[first:end], self.known[first:end])

    @property
    def period(self) -> float:
        return max(float(np.median(np.diff(self.times))), 1e-6)

    def quick(self, rotations: Array) -> Array:
        """Any rotations (..., n - 1, 3) between these frames, less their slow part. They are zero where unknown."""
        return high_passed(rotations, self.known, SLOW / self.period)


@dataclass(frozen=True, eq=False)
class Mounting:
    """From a log's axes and units to the upright camera's."""

    axes: Array  # perhaps a mirror, as some loggers' axes are
    gains: Array
    agreement: float  # the share of the pictures' quick turning that the log explains

    @property
    def matrix(self) -> Array:
        return self.gains[:, None] * self.axes

    @classmethod
    def fitted(cls, pictured: Array, logged: Array, axes: Array | None = None) -> "Mounting":
        """To the quick rotations (n, 3) of each."""
        weights = np.ones(len(pictured))
        for _ in range(3):
            left, _, right = np.linalg.svd((pictured.T * weights) @ logged)
            found = left @ right if axes is None else axes
            turned = logged @ found.T
            gains = _POOLING @ (weights @ (pictured * turned)) / (_POOLING @ (weights @ turned**2) + 1e-18)
            misses = np.square(pictured - turned * gains).sum(axis=1)
            weights = 1 / (1 + misses / (9 * np.median(misses) + 1e-18))
        return cls(found, gains, float(1 - weights @ misses / (weights @ np.square(pictured).sum(axis=1) + 1e-18)))


def angles_at(log: GyroLog, times: Array) -> Array:
    """Cubic between its samples, and held beyond its ends. Only the samples nearby are read."""
    times, last = times.clip(log.times[0], log.times[-1]), len(log.times) - 1
    left = (np.searchsorted(log.times, times) - 1).clip(0, last - 1)
    rows = np.stack([np.maximum(left - 1, 0), left, left + 1, np.minimum(left + 2, last)])
    at, angles = log.times[rows][..., None], log.angles[rows].astype(float)
    span, rise = at[2] - at[1], angles[2] - angles[1]
    leaving = span * (angles[2] - angles[0]) / (at[2] - at[0]) - rise
    arriving = span * (angles[3] - angles[1]) / (at[3] - at[1]) - rise
    share = (times[..., None] - at[1]) / span
    return angles[1] + share * (rise + (1 - share) * ((1 - share) * leaving - share * arriving))


def rotations_at(log: GyroLog, times: Array) -> Array:
    """From each time to the next, along the last axis."""
    return np.diff(angles_at(log, times), axis=-2)


def covers(log: GyroLog, times: Array) -> Array:
    """It does not before it began, after it ended, or where it dropped samples."""
    after = np.searchsorted(log.times, times).clip(1, len(log.times) - 1)
    usual = np.median(np.diff(log.times[:1000]))
    is_within = (log.times[0] <= times) & (times <= log.times[-1])
    return is_within & (log.times[after] - log.times[after - 1] < max(0.05, 3 * usual))


def high_passed(rotations: Array, known: Array, frames: float) -> Array:
    weights, size = known.astype(float)[:, None], max(3, round(frames) | 1)
    sums, counts = (uniform_filter1d(each, size, axis=-2) for each in (rotations * weights, weights))
    return (rotations - sums / np.maximum(counts, 1e-6)) * weights
