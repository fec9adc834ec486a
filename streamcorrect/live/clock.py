"""Converting the timestamps of devices that have their own clocks to ours."""

from math import inf

_DRIFT = 0.001  # seconds a second; more than any two crystals differ


class ArrivalClock:
    """Estimates a clock's offset from the smallest delay seen, since nothing arrives before it was recorded."""

    def __init__(self) -> None:
        self._offset, self._read_at = inf, 0.0

    def offset(self, stamp: float, now: float) -> float:
        """Return what to add to the device's times, given the timestamp of data that has just arrived."""
        self._offset = min(self._offset + _DRIFT * (now - self._read_at), now - stamp)
        self._read_at = now
        return self._offset
