"""Steadying flows in time. Everything works from timestamps, so every frame rate behaves alike.

Each look passes through three filters:

1. A running median drops what does not persist: a missed detection, a false one, a fast passer-by.
2. `LowRankFilter` holds still while the change is no more than noise, and follows at once when someone moves.
3. A smooth kernel, centred when frames can wait and trailing when they cannot, spreads each change over time.

Flows stay where they are: NumPy arrays, or tensors on a device.
"""

from collections import deque
from dataclasses import dataclass
from math import exp, floor, inf

import numpy as np

from streamcorrect.arrays import Field, library_of

_MEDIAN_REACH = 0.22  # seconds each way
_KERNEL_REACH = 0.68
_LIVE_LAG = 0.1  # of each of the two stages that trail
_STEP = 0.1  # the filter steps at most this often; looks in between count in the median
_MEMORY = 2.0  # how long the low-rank model remembers
_TREND = 0.5
_RANK = 8
_NOISE = 0.0025  # RMS change in view units, about 2 px at 1080p, that is taken for noise
_STILL_LAG, _MOVING_LAG = 2.5, 0.02  # seconds in which the filter closes a gap
_NEGLIGIBLE = 2e-5  # view units


def slot_of(time: float, interval: float) -> int:
    """Which interval of the clock a time is in, allowing for rounded timestamps."""
    return floor(time / interval + 1e-3)


class LowRankFilter:
    """Recent flows span a few modes, kept by an incremental SVD. Each mode is filtered at its own pace, so one person's
    movement does not let the noise through everywhere else."""

    def __init__(self, flow: Field) -> None:
        self._state = self._recent = flow.ravel()
        self._modes = self._state[:, None]  # each scaled by its singular value

    def update(self, flow: Field, confidence: float, elapsed: float) -> Field:
        xp, target = library_of(flow), flow.ravel()
        columns = xp.column_stack([self._modes * exp(-elapsed / _MEMORY), target * (confidence * elapsed) ** 0.5])
        basis, strengths, _ = xp.linalg.svd(columns, full_matrices=False)
        basis = basis[:, :_RANK]
        self._modes = basis * strengths[:_RANK]

        # Movement is a gap to close, or a target that keeps going; without the second a steady walk would be trailed.
        gaps = xp.stack([target - self._state, target - self._recent])
        self._recent = target + (self._recent - target) * exp(-elapsed / _TREND)
        coefficients = gaps @ basis
        rest = gaps - coefficients @ basis.T
        sizes = xp.amax(xp.column_stack([abs(coefficients), xp.linalg.norm(rest, axis=1)]), axis=0) / len(target) ** 0.5
        moving = (confidence * sizes / _NOISE) ** 4 if target.any() else xp.full_like(sizes, 1e3)
        gains = -xp.expm1(-elapsed * ((1 + moving) / _STILL_LAG).clip(max=1 / _MOVING_LAG))
        self._state = _settled(self._state + basis @ (gains[:-1] * coefficients[0]) + gains[-1] * rest[0], target)
        return self._state.reshape(flow.shape)


@dataclass(frozen=True)
class _Look:
    time: float
    flow: Field
    confidence: float = 1


class _Tracker:
    """The median, then the low-rank filter."""

    def __init__(self) -> None:
        self._looks: deque[_Look] = deque()
        self._filter: LowRankFilter | None = None
        self._time, self._slot = 0.0, -inf

    def add(self, look: _Look) -> bool:
        """Whether a step is due at its time."""
        self._looks.append(look)
        self._slot, last = slot_of(look.time, _STEP), self._slot
        return self._slot != last

    def step(self, time: float, since: float, until: float) -> Field:
        """The filtered flow for `time`, from the looks between `since` and `until`."""
        while self._looks[0].time < since:
            self._looks.popleft()
        window = [look for look in self._looks if look.time <= until]
        xp = library_of(window[0].flow)
        flow = xp.quantile(xp.stack([look.flow for look in window]), 0.5, axis=0)
        elapsed, self._time = max(time - self._time, 0), time
        if self._filter is None:
            self._filter = LowRankFilter(flow)
            return flow
        return self._filter.update(flow, float(np.mean([look.confidence for look in window])), elapsed)


class CausalSmoother:
    """For frames that cannot wait. The first look is followed at once, so that a lone picture is fully corrected; or
    it is eased in `from_rest`, if frames have already gone out without it."""

    def __init__(self, from_rest: bool = False) -> None:
        self._from_rest = from_rest
        self._tracker = _Tracker()
        self._target: Field = None
        self._middle = self._flow = self._target
        self._time = 0.0

    def add(self, time: float, flow: Field, confidence: float) -> None:
        if self._tracker.add(_Look(time, flow, confidence)):
            self._target = self._tracker.step(time, time - 2 * _MEDIAN_REACH, time)
        if self._flow is None:
            self._middle = self._flow = 0 * flow if self._from_rest else self._target
            self._time = inf if self._from_rest else time

    def at(self, time: float) -> Field:
        """The exact response of two equal lags in series, whatever the step."""
        steps, self._time = max(time - self._time, 0) / _LIVE_LAG, time
        middle, gap = self._middle - self._target, self._flow - self._target
        self._middle = self._target + middle * exp(-steps)
        self._flow = _settled(self._target + (gap + middle * steps) * exp(-steps), self._target)
        return self._flow


class LookAheadSmoother:
    """For frames that can wait `look_ahead` seconds: there is no lag. `interval` is the usual time between looks."""

    def __init__(self, interval: float) -> None:
        self._reach = max(_KERNEL_REACH, 1.6 * interval)
        self.look_ahead = self._reach + _MEDIAN_REACH
        self._tracker = _Tracker()
        self._waiting: deque[float] = deque()
        self._filtered: deque[_Look] = deque()

    def add(self, time: float, flow: Field, confidence: float) -> None:
        if self._tracker.add(_Look(time, flow, confidence)):
            self._waiting.append(time)

    def at(self, time: float) -> Field:
        """The flow for `time`. Every look up to `time + look_ahead` must have been added, if the shot lasts."""
        while self._waiting and (self._waiting[0] < time + self._reach or not self._filtered):
            centre = self._waiting.popleft()
            self._filtered.append(
                _Look(centre, self._tracker.step(centre, centre - _MEDIAN_REACH, centre + _MEDIAN_REACH))
            )
        while len(self._filtered) > 1 and self._filtered[1].time <= time - self._reach:
            self._filtered.popleft()
        times = np.array([look.time for look in self._filtered])
        weights = np.maximum(1 - ((times - time) / self._reach) ** 2, 0) ** 3
        if not weights.any():
            return self._filtered[int(np.abs(times - time).argmin())].flow
        shares = (weights / weights.sum()).tolist()
        return sum(share * look.flow for share, look in zip(shares, self._filtered, strict=True))


def _settled(flow: Field, target: Field) -> Field:
    """With nobody in view the flow ends at exactly zero, not just near it."""
    return target if not target.any() and abs(flow).max() < _NEGLIGIBLE else flow
