"""A live run's rate and delay."""

import time
from collections import deque

import numpy as np

_RECENT = 2.0  # seconds
_MILLISECONDS = 2000  # delays are counted in bins of one, so memory stays flat


class Meter:
    def __init__(self) -> None:
        self.frames = 0
        self._recent: deque[tuple[float, float]] = deque(maxlen=600)
        self._delays = np.zeros(_MILLISECONDS + 1, np.int64)

    def count(self, decoded_at: float) -> None:
        """Count a frame that has reached the last stage."""
        now = time.monotonic()
        self.frames += 1
        self._recent.append((now, now - decoded_at))
        self._delays[min(int(1000 * (now - decoded_at)) + 1, _MILLISECONDS)] += 1

    def readings(self) -> dict[str, float]:
        since = time.monotonic() - _RECENT
        delays = [delay for when, delay in self._recent.copy() if when > since]
        return {
            "fps": round(len(delays) / _RECENT, 1),
            "delay_ms": round(1000 * float(np.median(delays or [0]))),
            "delay_p95_ms": int(np.searchsorted(self._delays.cumsum(), 0.95 * self._delays.sum())),
            "frames": self.frames,
        }
