"""The time between exposures. Timestamps only hint at it: networks and remuxing bunch frames that were taken evenly."""

from collections import deque

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamcorrect.arrays import Array

USUAL_STEP = 1 / 30  # seconds

_SHORTEST_STEP = 1e-3  # seconds
_STALL = 0.25  # seconds; a longer step says nothing of the others
_IRREGULAR = 0.25  # of the usual step
_AROUND = 15  # steps on each side, which show the usual one
_CONTEXT = 2  # regular steps on each side of irregular ones
_SMOOTHER = 0.5  # times the acceleration under even steps, that the timestamps must leave in order to be believed


def exposure_steps(times: Array, rotations: Array) -> Array:
    """Seconds from each frame to the next. They are even, unless the camera's `rotations` (frames, 3) bear out the
    timestamps, as they do where frames were really dropped."""
    stamped = np.diff(times)
    if not len(stamped):
        return stamped
    steps = _usual(sliding_window_view(np.pad(stamped, _AROUND, mode="reflect"), 2 * _AROUND + 1))
    irregular = np.abs(stamped - steps) > _IRREGULAR * steps
    near = np.convolve(irregular, np.ones(2 * _CONTEXT + 1))[_CONTEXT:-_CONTEXT] > 0
    for first, end in np.flatnonzero(np.diff(near, prepend=False, append=False)).reshape(-1, 2):
        if _bear_out(rotations[first + 1 : end + 1], stamped[first:end], steps[first:end]):
            steps[first:end] = np.maximum(stamped[first:end], _SHORTEST_STEP)
    return steps


def is_timely(times: Array, steps: Array) -> Array:
    """Whether each step is as the timestamps have it."""
    return np.abs(np.diff(times) - steps) <= _IRREGULAR * steps


class Pace:
    """The same for frames as they come."""

    def __init__(self) -> None:
        self._stamped = deque[float](maxlen=2 * _AROUND)
        self._last: tuple[float, Array | None, float] | None = None  # time, rotation and step

    def step_to(self, time: float, rotation: Array | None) -> float:
        step = USUAL_STEP
        if self._last:
            last_time, last_rotation, last_step = self._last
            self._stamped.append(stamped := time - last_time)
            step = float(_usual(np.array([self._stamped]))[0])
            if stamped > (1 + _IRREGULAR) * step and rotation is not None and last_rotation is not None:
                steps = np.array([[last_step, stamped], [last_step, step]])
                step = stamped if _bear_out(np.array([last_rotation, rotation]), *steps) else step
        self._last = time, rotation, step
        return step


def _usual(windows: Array) -> Array:
    """The usual step in each row. Where most are near their median, the rest are left out of the mean."""
    medians = np.median(windows, axis=1, keepdims=True)
    regular = np.abs(windows - medians) <= _IRREGULAR * medians
    counts = regular.sum(axis=1)
    of_regular = (windows * regular).sum(axis=1) / np.maximum(counts, 1)
    of_all = np.minimum(windows, _STALL).mean(axis=1)
    is_sound = (2 * counts > windows.shape[1]) & (of_regular > of_all / 2)
    return np.maximum(np.where(is_sound, of_regular, of_all), _SHORTEST_STEP)


def _bear_out(rotations: Array, stamped: Array, even: Array) -> bool:
    def acceleration(steps: Array) -> float:
        return float(np.linalg.norm(np.diff(rotations / steps[:, None], axis=0), axis=1).sum())

    return acceleration(np.maximum(stamped, _SHORTEST_STEP)) < _SMOOTHER * acceleration(even)
