"""A gyro's clock, axes, scale and bias, found against the rotations that the pictures show.

The liveliest few seconds are looked up in the log. From there its clock is followed outward through short windows, so
the work grows only with the clip's length, and a clock may drift, or step where the camera skipped a frame.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter, uniform_filter1d

from streamcorrect.analysis.motion.rotation import lengths
from streamcorrect.analysis.motion.search import Clock, Search
from streamcorrect.analysis.motion.turning import Mounting, Turning, covers, rotations_at
from streamcorrect.arrays import Array
from streamcorrect.telemetry.gyro.log import GyroLog

_SLOW_MOTION = (1, 2, 4, 8, 2.5, 5, 10)  # how many times the pictures may have been slowed down
_SOUGHT, _WINDOW = 3.0, 0.7  # seconds that are looked up, and that are compared at each step from there
_FEWEST_FRAMES = 20
_LEAST_SHAKE = 0.004  # radians a second
_PROMISING, _LEAST_AGREEMENT = 0.6, 0.8  # shares of the pictures' quick turning that the log must explain
_SHIFTS = np.linspace(-0.125, 0.125, 31)  # seconds by which a clock may have moved since the last window
_LOST, _DOUBTFUL = 20, 6  # windows in a row that disagree, and end a take or leave a hole in it
_STEADY = 12  # windows over which a clock keeps its pace
_MOST_FAILURES = 3
_NEARLY_SQUARE = 0.17  # radians
_BUILT_IN_CLOCK = 1.0  # seconds by which it may differ from its clip's
_LONGEST_LOG = 86_400  # seconds


class Unmatched(Exception):
    """Its text says why, after the log's name."""


@dataclass(frozen=True, eq=False)
class Take:
    """Frames that one unbroken stretch of a log matches."""

    first: int
    readings: Array  # the log's clock at each frame from the `first` on
    is_sound: Array  # whether the log may be used from each of those frames to the next
    proven: tuple[int, int]  # the frames between which the pictures bear it out
    mounting: Mounting


def takes_of(log: GyroLog, start: float, seen: Turning) -> list[Take]:
    """The log's clip began at `start`."""
    if seen.known.sum() < _FEWEST_FRAMES:
        raise Unmatched("could not be matched, since the pictures show too little")
    if log.times[-1] - log.times[0] > _LONGEST_LOG:
        raise Unmatched("lasts over a day, so its tscale must be wrong")
    shake = lengths(seen.quick(seen.rotations)) / seen.period
    if uniform_filter1d(shake, round(_SOUGHT / seen.period) + 1).max() < _LEAST_SHAKE:
        raise Unmatched("could not be matched, since the pictures hardly turn")
    search = Search(log)
    for slowed in (1,) if log.is_built_in else _SLOW_MOTION:
        own_clock = Clock(start, 0, 1) if log.is_built_in else None
        if takes := _takes(log, search, own_clock, replace(seen, times=seen.times / slowed)):
            return takes
    raise Unmatched(_cause(log, start, seen))


def _takes(log: GyroLog, search: Search, own_clock: Clock | None, seen: Turning) -> list[Take]:
    length = max(round(_SOUGHT / seen.period), _FEWEST_FRAMES)
    liveliness = np.sqrt(lengths(seen.quick(seen.rotations)))  # or one blunder would outweigh steady shake
    taken, takes, failures = np.zeros(len(liveliness), bool), list[Take](), 0
    while failures < _MOST_FAILURES + len(takes) and np.count_nonzero(liveliness) >= _FEWEST_FRAMES:
        middle = int((uniform_filter1d(liveliness, length, mode="constant") * (liveliness > 0)).argmax())
        edges = np.append(np.flatnonzero(taken), [-1, len(taken)])
        low, high = edges[edges < middle].max() + 1, edges[edges > middle].min()
        first = max(min(middle - length // 2, high - length), low)
        sought = seen.part(first, end := min(first + length, high))
        liveliness[first:end] = 0
        take = None
        if sought.known.sum() >= _FEWEST_FRAMES:
            clock, agreement = search.best(sought, own_clock, _BUILT_IN_CLOCK)
            take = _take(log, seen.part(low, high), sought, clock) if agreement > _PROMISING else None
        if not take:
            failures += 1
            continue
        takes.append(replace(take, first=take.first + low, proven=(take.proven[0] + low, take.proven[1] + low)))
        frames = slice(takes[-1].first, takes[-1].first + len(take.is_sound))
        taken[frames], liveliness[frames] = True, 0
    return takes


@dataclass(frozen=True, eq=False)
class _Windows:
    """A row for each of some overlapping windows of frames."""

    middles: Array  # frame numbers
    readings: Array  # the log's clock there; NaN where it was not found
    doubts: Array  # seconds
    disagree: Array


def _take(log: GyroLog, seen: Turning, sought: Turning, clock: Clock) -> Take | None:
    mounting = _mounting(log, sought, clock.at(sought.times))
    for _ in range(2):  # the second time with the pace and the axes that the whole take shows
        windows = _followed(log, seen, clock, mounting)
        found = np.flatnonzero(np.isfinite(windows.readings))
        if len(found) < 2:
            return None
        readings, speed = _readings(log, seen, windows, mounting)
        clock = Clock(clock.time, float(np.interp(clock.time, seen.times, readings)), speed)
        covered = covers(log, readings)
        is_sound = covered[1:] & covered[:-1] & _is_uncontradicted(windows, len(seen.known))
        if (is_sound & seen.known).sum() < _FEWEST_FRAMES:
            return None
        mounting = _mounting(log, replace(seen, known=seen.known & is_sound), readings)
    matched = np.count_nonzero(is_sound & seen.known)
    if mounting.agreement < _LEAST_AGREEMENT or matched < min(2 / seen.period, seen.known.sum() / 2):
        return None
    first, last = np.flatnonzero(is_sound)[[0, -1]]
    proven = int(windows.middles[found[0]]), int(windows.middles[found[-1]])
    return Take(int(first), readings[first : last + 2], is_sound[first : last + 1], proven, mounting)


def _mounting(log: GyroLog, seen: Turning, readings: Array) -> Mounting:
    """A gyro usually lies square to the sensor, and a camera's own always does. The pictures show that only to a few
    degrees, by which the horizon would then be off."""
    ours, theirs = (seen.quick(each)[seen.known] for each in (seen.rotations, rotations_at(log, readings)))
    free = Mounting.fitted(ours, theirs)
    if np.abs(free.axes - (square := free.axes.round())).max() > _NEARLY_SQUARE:
        return free
    squared = Mounting.fitted(ours, theirs, square)
    return squared if log.is_built_in or 1 - squared.agreement < 1.15 * (1 - free.agreement) else free


def _followed(log: GyroLog, seen: Turning, clock: Clock, mounting: Mounting) -> _Windows:
    period = seen.period
    half = max(round(_WINDOW / period / 2), _FEWEST_FRAMES // 2)
    middles = np.arange(half // 2, len(seen.known), half)
    readings, doubts = np.full((2, len(middles)), np.nan)
    disagree, seed = np.ones(len(middles), bool), int(np.searchsorted(seen.times[middles], clock.time))
    for onward in (range(seed, len(middles)), range(seed - 1, -1, -1)):
        latest, lost = clock, 0
        for index in onward:
            window = seen.part(max(middles[index] - half, 0), middles[index] + half)
            shift, doubts[index], disagree[index] = _compared(log, window, latest, mounting, period)
            if np.isfinite(shift):
                time = float(seen.times[middles[index]])
                readings[index] = latest.at(np.array(time)) + shift
                latest, lost = Clock(time, readings[index], clock.speed), 0
            if (lost := lost + disagree[index]) >= _LOST:
                break
    return _Windows(middles, readings, doubts, disagree)


def _compared(
    log: GyroLog, seen: Turning, clock: Clock, mounting: Mounting, period: float
) -> tuple[float, float, bool]:
    """By how much the clock is off in one window, and the doubt of that, or NaN; and whether the two disagree."""
    if 2 * seen.known.sum() < max(len(seen.known), _FEWEST_FRAMES):
        return np.nan, np.nan, False
    theirs = rotations_at(log, clock.at(seen.times) + _SHIFTS[:, None])[:, seen.known] @ mounting.matrix.T
    ours, theirs = (each - each.mean(axis=-2, keepdims=True) for each in (seen.rotations[seen.known], theirs))
    typical = max(float(np.median(lengths(each))) for each in (ours, theirs[len(_SHIFTS) // 2]))
    if typical < _LEAST_SHAKE * period:
        return np.nan, np.nan, False

    def cost(misses: Array) -> Array:
        """It is bounded, so that a window across a skipped frame takes one side."""
        return np.minimum(np.square(misses).sum(axis=-1), 2 * typical**2).mean(axis=-1)

    costs = cost(theirs - ours) / (cost(ours) + 1e-24)
    best = int((costs + 0.5 * np.abs(_SHIFTS)).argmin())  # a regular shake fits at several shifts
    if not 0 < best < len(_SHIFTS) - 1 or costs[best] > 1 - _PROMISING:
        return np.nan, np.nan, True
    before, at, after = costs[best - 1 : best + 2]
    curvature, spacing = max(before - 2 * at + after, 1e-9), _SHIFTS[1] - _SHIFTS[0]
    shift = _SHIFTS[best] + spacing * np.clip((before - after) / (2 * curvature), -1, 1)
    least = max(at - (before - after) ** 2 / (8 * curvature), 0.003)
    return float(shift), float(spacing * np.sqrt(2 * least / curvature / len(ours))), False


def _readings(log: GyroLog, seen: Turning, windows: _Windows, mounting: Mounting) -> tuple[Array, float]:
    """The log's clock at each frame, and its speed: a smooth curve, with a step wherever a frame was skipped."""
    found = np.isfinite(windows.readings)
    middles, readings, weights = windows.middles[found], windows.readings[found], windows.doubts[found] ** -2.0
    times = seen.times[middles]
    paces = np.diff(readings) / np.diff(times)
    speed = float(np.quantile(paces, 0.5, weights=np.minimum(weights[1:], weights[:-1]), method="inverted_cdf"))
    offsets, frame = readings - speed * times, speed * seen.period
    skips = np.zeros(len(times))
    if 6 * np.median(windows.doubts[found]) < frame:
        phases = gaussian_filter1d(np.exp(2j * np.pi * offsets / frame), _STEADY / 4)  # which no skip changes
        skips = median_filter(np.round(offsets / frame - np.unwrap(np.angle(phases)) / (2 * np.pi)), 3, mode="nearest")

    unskipped = readings - frame * skips
    for _ in range(3):
        line = np.polynomial.Polynomial.fit(times, unskipped, 1, w=np.sqrt(weights))
        misses = unskipped - line(times)
        drift = gaussian_filter1d(weights * misses, _STEADY) / gaussian_filter1d(weights, _STEADY)
        weights = 1 / (windows.doubts[found] ** 2 + (misses - drift) ** 2)
    smooth = line(seen.times) + np.interp(seen.times, times, drift)
    skipped = np.full(len(smooth), skips[0])
    for index in np.flatnonzero(np.diff(skips)).tolist():
        first, end = middles[max(index - 1, 0)], middles[min(index + 2, len(middles) - 1)]
        clocks = smooth[first : end + 1] + frame * skips[index : index + 2, None]
        skipped[first + _skip_between(log, seen.part(first, end), clocks, mounting) :] = skips[index + 1]
    return smooth + frame * skipped, float(line.deriv()(0))


def _skip_between(log: GyroLog, seen: Turning, clocks: Array, mounting: Mounting) -> int:
    """The first frame that is on the second of two clocks (2, frames)."""
    misses = rotations_at(log, clocks) @ mounting.matrix.T - seen.rotations
    bias = np.median(misses[lengths(misses).argmin(axis=0), np.arange(len(seen.known))], axis=0)
    before, after = lengths(misses - bias) * seen.known
    return int((np.cumsum(before) - before + after.sum() - np.cumsum(after)).argmin()) + 1


def _is_uncontradicted(windows: _Windows, count: int) -> Array:
    """For each of so many rotations. Within a take, the pictures must disagree for a while to be believed."""
    found = np.flatnonzero(np.isfinite(windows.readings))
    gaps = np.searchsorted(found, np.arange(len(windows.middles)), side="right")
    objections = np.bincount(gaps, windows.disagree)[gaps]
    is_outside = (gaps == 0) | (gaps == len(found))
    is_doubted = (objections >= np.where(is_outside, 1, _DOUBTFUL)) & ~np.isfinite(windows.readings)
    return np.interp(np.arange(count), windows.middles, is_doubted) < 0.5


def _cause(log: GyroLog, start: float, seen: Turning) -> str:
    """Why a log matches nowhere."""
    if np.ptp(log.angles, axis=0).max() == 0:
        return "records no turning"
    if log.times[-1] - log.times[0] < min(1.0, np.ptp(seen.times) / 2):
        return f"lasts only {log.times[-1] - log.times[0]:.2g} seconds; check its tscale"
    if not log.is_built_in:
        return "does not match the pictures at any time or clock speed, so it may be of another recording"
    logged, pictured = (lengths(seen.quick(x)).mean() for x in (rotations_at(log, seen.times - start), seen.rotations))
    if logged > 1.3 * pictured:
        return "does not match the pictures, which are steadier: the camera has stabilised them already"
    if pictured < 3 * _LEAST_SHAKE * seen.period:
        return "could not be matched, since the pictures hardly shake"
    return "does not match the pictures, which may have been edited, or may show little but things that move"
