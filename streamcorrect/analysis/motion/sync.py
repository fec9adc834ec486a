"""A gyro's clock, axes, scale and bias, found against the turns that the pictures show."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.optimize import minimize_scalar
from scipy.signal import correlate
from scipy.stats import theilslopes

from streamcorrect.arrays import Array
from streamcorrect.telemetry.gyro.log import GyroLog, resampled

_SLOW = 0.4  # seconds; slower turning is left out of the comparison, since bias and parallax are in it
_GRID = 1 / 60  # seconds
_PASSAGE = 8.0  # seconds, over which two clocks keep in step
_DRIFT = 0.08  # seconds by which they may part from one passage to the next
_FEWEST_FRAMES = 20
_LEAST_SHAKE = 0.004  # radians a second
_LEAST_AGREEMENT = 0.8
_NEARLY_SQUARE = 0.17  # radians
_BUILT_IN_CLOCK = 1.0  # seconds by which it may differ from its clip's
_LONGEST_LOG = 86_400  # seconds


class Unmatched(Exception):
    """Its text says why, after the log's name."""


@dataclass(frozen=True, eq=False)
class Gyro:
    """A log, on the pictures' clock and in the upright camera's axes."""

    log: GyroLog
    spline: CubicSpline
    offset: float
    drift: float = 0
    axes: Array | None = None
    gains: Array | None = None
    bias: Array | None = None
    agreement: float = 0  # the share of the pictures' quick turning that it explains

    def clock(self, times: Array) -> Array:
        return times * (1 + self.drift) + self.offset

    def covers(self, times: Array) -> Array:
        """Not before it began, after it ended, or where it dropped samples."""
        logged = self.log.times
        after = np.searchsorted(logged, self.clock(times))
        gaps = np.diff(logged, prepend=-np.inf, append=np.inf)
        return gaps[after] < max(0.05, 3 * np.median(gaps))

    def raw_angles(self, times: Array) -> Array:
        return self.spline(self.clock(times).clip(self.log.times[0], self.log.times[-1]))

    def angles(self, times: Array) -> Array:
        assert self.axes is not None
        return self.raw_angles(times) @ self.axes.T * self.gains - times[..., None] * self.bias

    def turns(self, times: Array) -> Array:
        """From each time to the next. Turns do not simply add, and the two halves of each give the coning term."""
        middles = self.angles((times[1:] + times[:-1]) / 2)
        first, second = middles - self.angles(times[:-1]), self.angles(times[1:]) - middles
        return first + second + 2 / 3 * np.cross(first, second)

    def downs(self, times: Array) -> Array | None:
        """The mean about each frame, of length 1 at rest. Loggers differ in sign, and footage is seldom upside down."""
        if self.log.gravity is None or self.axes is None:
            return None
        samples = max(1, round(np.median(np.diff(times)) / np.median(np.diff(self.log.times))))
        means = uniform_filter1d(self.log.gravity, samples, axis=0)
        downs = resampled(self.clock(times), self.log.times, means) @ self.axes.T
        return downs / np.copysign(np.median(np.linalg.norm(downs, axis=1)) + 1e-12, downs[:, 1].sum())


@dataclass(frozen=True, eq=False)
class _Seen:
    """The pictures' mean rate between each two `times`, and whether it is known."""

    times: Array
    rates: Array
    known: Array

    def __getitem__(self, frames: slice) -> "_Seen":
        return _Seen(self.times[frames.start : frames.stop + 1], self.rates[frames], self.known[frames])

    @property
    def heart(self) -> float:
        """The time around which it turned most, and so the one that an offset found in it is for."""
        return float(np.average(self.times[1:], weights=np.square(self.quick(self.rates)).sum(axis=1) + 1e-18))

    def rates_of(self, angles: Array) -> Array:
        return np.diff(angles, axis=0) / np.diff(self.times)[:, None]

    def quick(self, rates: Array) -> Array:
        return _quick(rates, self.known, float(np.median(np.diff(self.times))))


def synchronised(log: GyroLog, start: float, times: Array, turns: Array, known: Array) -> Gyro:
    """For frames at `times`, each with its turn from the one before. The log's clip began at `start`."""
    if known[1:].sum() < _FEWEST_FRAMES:
        raise Unmatched("could not be matched, since the pictures show too little")
    if log.times[-1] - log.times[0] > _LONGEST_LOG:
        raise Unmatched("lasts over a day, so its tscale must be wrong")
    seen = _Seen(times, turns[1:] / np.diff(times)[:, None], known[1:])
    count = max(1, round((times[-1] - times[0]) / _PASSAGE))
    edges = np.linspace(0, len(seen.rates), min(count, len(seen.rates) // _FEWEST_FRAMES) + 1).astype(int)
    passages = [seen[slice(*ends)] for ends in pairwise(edges)]
    shakes = [np.linalg.norm(each.quick(each.rates), axis=1).mean() for each in passages]
    if max(shakes) < _LEAST_SHAKE:
        raise Unmatched("could not be matched, since the pictures hardly turn")

    spline = CubicSpline(log.times, log.angles)
    liveliest = np.argsort(shakes)[::-1][:3]
    tries = {int(i): _refined(Gyro(log, spline, _searched(log, start, passages[i])), passages[i]) for i in liveliest}
    first = max(tries, key=lambda index: tries[index].agreement)
    gyro = _fitted(_with_drift(tries[first], passages, first), seen)
    if gyro.agreement < _LEAST_AGREEMENT:
        raise Unmatched("does not match the pictures, which the camera may have stabilised already")
    return _squared(gyro, seen)


def _squared(gyro: Gyro, seen: _Seen) -> Gyro:
    """A gyro usually lies square to the sensor, and a camera's own always does. The pictures show that only to a few
    degrees, by which the horizon would then be off."""
    assert gyro.axes is not None
    if np.abs(gyro.axes - (square := gyro.axes.round())).max() > _NEARLY_SQUARE:
        return gyro
    squared = _fitted(gyro, seen, square)
    is_as_good = 1 - squared.agreement < 1.15 * (1 - gyro.agreement)
    return squared if is_as_good or gyro.log.is_built_in else gyro


def _searched(log: GyroLog, start: float, seen: _Seen) -> float:
    """The offset at which some rotation of the log's rates best matches the pictures'."""
    middles = (seen.times[1:] + seen.times[:-1]) / 2
    ours = resampled(np.arange(middles[0], middles[-1], _GRID), middles, seen.quick(seen.rates))
    doubt = _BUILT_IN_CLOCK if log.is_built_in else np.inf
    first = max(log.times[0], seen.times[0] - start - doubt)
    grid = np.arange(first, min(log.times[-1], seen.times[-1] - start + doubt), _GRID)
    if len(grid) < _FEWEST_FRAMES:
        return -start
    rates = np.gradient(resampled(grid, log.times, log.angles), _GRID, axis=0)
    theirs = _quick(rates, np.ones(len(rates)), _GRID)

    products = np.stack([correlate(a, b) for a in theirs.T for b in ours.T], axis=-1).reshape(-1, 3, 3)
    energies = correlate(np.square(theirs).sum(axis=1), np.ones(len(ours))).clip(0)
    scores = np.linalg.svd(products, compute_uv=False).sum(axis=1) / np.sqrt(energies + 1e-6 * energies.max() + 1e-18)
    offsets = grid[0] + (np.arange(len(scores)) - len(ours) + 1) * _GRID - middles[0]
    return float(offsets[np.argmax(scores * (np.abs(offsets + start) <= doubt))])


def _refined(gyro: Gyro, seen: _Seen, reach: float = 1.5 * _GRID) -> Gyro:
    def shifted(shift: float) -> Gyro:
        return _fitted(replace(gyro, offset=gyro.offset + shift), seen)

    best = max(np.arange(-reach, reach + 1e-9, _GRID / 2), key=lambda shift: shifted(shift).agreement)
    bounds = (best - _GRID / 2, best + _GRID / 2)
    return shifted(minimize_scalar(lambda shift: -shifted(shift).agreement, bounds=bounds, options={"xatol": 2e-5}).x)


def _with_drift(gyro: Gyro, passages: list[_Seen], first: int) -> Gyro:
    """The offset is followed outward from one passage, and a line is laid through it."""
    offsets = {first: gyro.offset}
    for onward in (range(first + 1, len(passages)), range(first - 1, -1, -1)):
        latest = gyro
        for index in onward:
            if (found := _refined(latest, passages[index], _DRIFT)).agreement > _LEAST_AGREEMENT:
                latest, offsets[index] = found, found.offset
    if len(offsets) < 2:
        return gyro
    line = theilslopes(list(offsets.values()), [passages[index].heart for index in offsets], method="joint")
    return replace(gyro, offset=float(line.intercept), drift=float(line.slope))


def _fitted(gyro: Gyro, seen: _Seen, given_axes: Array | None = None) -> Gyro:
    """With the axes, gains and bias that suit its clock. Roll has a gain of its own, since a focal length that is only
    a guess scales the other two."""
    covered = gyro.covers(seen.times)
    seen = replace(seen, known=seen.known & covered[1:] & covered[:-1])
    if seen.known.sum() < _FEWEST_FRAMES:
        return replace(gyro, agreement=0)
    rates = seen.rates_of(gyro.raw_angles(seen.times))
    ours, theirs = (seen.quick(each)[seen.known] for each in (seen.rates, rates))
    weights = np.ones(len(ours))
    for _ in range(3):
        left, _, right = np.linalg.svd((ours.T * weights) @ theirs)
        axes = left @ right if given_axes is None else given_axes  # perhaps a mirror, as some loggers' axes are
        turned = theirs @ axes.T
        products, energies = weights @ (ours * turned), weights @ turned**2 + 1e-18
        pooling = np.array([[1, 1, 0.05], [1, 1, 0.05], [0.05, 0.05, 1]])
        gains = pooling @ products / (pooling @ energies)
        misses = np.square(ours - turned * gains).sum(axis=1)
        weights = 1 / (1 + misses / (9 * np.median(misses) + 1e-18))
    agreement = 1 - weights @ misses / (weights @ np.square(ours).sum(axis=1) + 1e-18)
    bias = np.average((rates @ axes.T * gains - seen.rates)[seen.known], axis=0, weights=weights)
    return replace(gyro, axes=axes, gains=gains, bias=bias, agreement=float(agreement))


def _quick(rates: Array, known: Array, step: float) -> Array:
    """Zero where they are not known."""
    weights = known.astype(float)[:, None]
    sums, counts = (gaussian_filter1d(each, _SLOW / step, axis=0) for each in (rates * weights, weights))
    return (rates - sums / (counts + 1e-12)) * weights
