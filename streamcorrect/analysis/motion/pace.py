"""The time between exposures. Timestamps only hint at it: networks and remuxing bunch frames that were taken evenly."""

from collections import deque

import numpy as np

from streamcorrect.arrays import Array

_SHORTEST_STEP = 1e-3  # seconds
_LEAST_SHARE = 0.6  # of the mean step
_STALL = 0.25  # seconds; a longer step says nothing of the others
_REMEMBERED = 30  # steps


def steps_of(times: Array) -> Array:
    """Seconds from each frame to the next. Two frames at almost one time would swamp every derivative."""
    steps = np.diff(times)
    least = _LEAST_SHARE * np.minimum(steps, _STALL).mean() if len(steps) else 0
    return np.maximum(steps, max(least, _SHORTEST_STEP))


class Pace:
    """The same, for frames as they come."""

    def __init__(self) -> None:
        self._times = deque[float](maxlen=_REMEMBERED + 1)

    def step_to(self, time: float) -> float:
        self._times.append(time)
        return float(steps_of(np.array(self._times))[-1]) if len(self._times) > 1 else _SHORTEST_STEP
