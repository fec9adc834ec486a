"""Putting two devices, each with a clock of its own, on ours."""

from math import inf

_DRIFT = 0.001  # seconds a second; more than any two crystals differ


class ArrivalClock:
    """Nothing arrives before it was recorded, so whatever came soonest tells best how the clocks stand."""

    def __init__(self) -> None:
        self._offset, self._read_at = inf, 0.0

    def offset(self, stamp: float, now: float) -> float:
        """What to add to the device's times, given that what it stamped so has just arrived."""
        self._offset = min(self._offset + _DRIFT * (now - self._read_at), now - stamp)
        self._read_at = now
        return self._offset
