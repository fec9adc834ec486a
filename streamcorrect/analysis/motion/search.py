"""Where in a gyro's log a few seconds of pictures lie, and how fast its clock runs."""

from typing import NamedTuple

import numpy as np
from scipy.signal import oaconvolve

from streamcorrect.analysis.motion.rotation import lengths
from streamcorrect.analysis.motion.turning import SLOW, Turning, high_passed, rotations_at
from streamcorrect.arrays import Array
from streamcorrect.telemetry.gyro.log import GyroLog, resampled

_GRID = 1 / 60  # seconds
_SPEEDS = np.linspace(0.94, 1.06, 9)  # of the log's clock
_CANDIDATES = 6  # at each speed
_BATCH = 50_000  # points of the grid


class Clock(NamedTuple):
    """The log reads `reading` at the pictures' `time`."""

    time: float
    reading: float
    speed: float

    def at(self, times: Array) -> Array:
        return self.reading + self.speed * (times - self.time)


class Search:
    """It compares how fast each turned, which does not depend on how the gyro is mounted."""

    def __init__(self, log: GyroLog) -> None:
        self._log, self._grid = log, np.arange(log.times[0], log.times[-1] + _GRID, _GRID)
        batches = [self._grid[first : first + _BATCH + 1] for first in range(0, len(self._grid), _BATCH)]
        rotations = np.concatenate([rotations_at(log, batch) for batch in batches])
        self._sizes = lengths(high_passed(rotations, np.ones(len(rotations)), SLOW / _GRID))

    def best(self, seen: Turning, near: Clock | None = None, doubt: float = np.inf) -> tuple[Clock, float]:
        """The clock, and the share of the pictures' quick turning that it explains. It may be said to be within
        `doubt` seconds of another."""
        middle = float(seen.times.mean())
        readings = (-np.inf, np.inf) if near is None else near.at(np.array(middle)) + np.array([-doubt, doubt])
        tried = [(reading, speed) for speed in _SPEEDS for reading in self._peaks(seen, middle, speed, *readings)]
        if not tried:
            return Clock(middle, 0, 1), 0
        guesses = np.array(tried)
        reach = np.array([_GRID, _SPEEDS[1] - _SPEEDS[0]])
        around = np.stack(np.meshgrid(*[np.linspace(-1, 1, 5)] * 2), axis=-1).reshape(-1, 2)
        for kept in (3, 1, 1, 1):
            best = guesses[np.argsort(-self._agreements(seen, middle, guesses))[:kept]]
            guesses, reach = (best[:, None] + reach * around).reshape(-1, 2), reach / 2.5
        agreements = self._agreements(seen, middle, guesses)
        return Clock(middle, *guesses[agreements.argmax()]), float(agreements.max())

    def _peaks(self, seen: Turning, middle: float, speed: float, earliest: float, latest: float) -> Array:
        """Readings at the `middle` of the pictures that are worth a closer look."""
        centres = speed * ((seen.times[1:] + seen.times[:-1]) / 2 - middle)
        grid = np.arange(centres[0], centres[-1], _GRID)
        table = resampled(grid, centres, np.column_stack([seen.quick(seen.rotations), seen.known]))
        weights = table[:, 3] > 0.99
        reach = (earliest + grid[0], latest + grid[-1]) if len(grid) else (0, 0)
        first, end = np.searchsorted(self._grid, reach)
        sizes = self._sizes[first:end]
        if weights.sum() < 8 or len(sizes) < 8:
            return np.zeros(0)
        ours = weights * (lengths(table[:, :3]) - lengths(table[weights, :3]).mean())
        products = oaconvolve(sizes, ours[::-1])
        sums, squares = (oaconvolve(each, weights[::-1].astype(float)) for each in (sizes, sizes**2))
        variances = (squares - sums**2 / weights.sum()).clip(0)
        scores = products / np.sqrt(variances + 1e-6 * variances.max() + 1e-24)
        readings = self._grid[first] + (np.arange(len(scores)) - len(ours) + 1.5) * _GRID - grid[0]
        is_peak = (scores >= np.roll(scores, 1)) & (scores > np.roll(scores, -1))
        peaks = np.flatnonzero(is_peak & (earliest <= readings) & (readings <= latest))
        return readings[peaks[np.argsort(-scores[peaks])[:_CANDIDATES]]]

    def _agreements(self, seen: Turning, middle: float, guesses: Array) -> Array:
        """Under the best rotation and scale, for each reading and speed."""
        ours = seen.quick(seen.rotations)
        theirs = seen.quick(rotations_at(self._log, guesses[:, :1] + guesses[:, 1:] * (seen.times - middle)))
        common = np.linalg.svd(ours.T @ theirs, compute_uv=False).sum(axis=1)
        return common**2 / (np.square(theirs).sum(axis=(1, 2)) * np.square(ours).sum() + 1e-30)
