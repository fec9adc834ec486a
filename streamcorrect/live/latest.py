"""A slot in which the newest value wins."""

import threading
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Latest(Generic[Value]):
    """Putting never waits. Each reader keeps its own place, so a slow one only skips values."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self.number = 0
        self.value: Value | None = None

    def put(self, value: Value) -> None:
        with self._changed:
            self.number, self.value = self.number + 1, value
            self._changed.notify_all()

    def after(self, number: int, timeout: float) -> tuple[int, Value] | None:
        """Wait for a value newer than `number`, and return its number and itself, or None on a timeout."""
        with self._changed:
            if not self._changed.wait_for(lambda: self.value is not None and self.number != number, timeout):
                return None
            assert self.value is not None
            return self.number, self.value
