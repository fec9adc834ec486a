"""Slow work, which the page starts, asks after and may cancel. Each job runs in a process of its own."""

from collections.abc import Callable
from concurrent.futures import Executor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Generic, TypeVar

from streamcorrect.pipeline.passes import Progress

Result = TypeVar("Result")

_UNKNOWN_LEFT = 100  # frames, where a clip does not state its length


@dataclass(frozen=True)
class Tally:
    """A job's progress, as a file that grows by a byte for each percent. No reader can see half a number."""

    path: Path

    @property
    def percent(self) -> int:
        with suppress(OSError):
            return self.path.stat().st_size
        return 0

    def stage(self, start: float = 0, share: float = 1) -> Progress:
        def step(done: int, total: int | None) -> None:
            percent = int(100 * (start + share * min(done / (total or done + _UNKNOWN_LEFT), 1)))
            with self.path.open("ab") as tally:
                tally.write(bytes(max(percent - tally.tell(), 0)))

        return step


class Task(Generic[Result]):
    """The `work` is given an event, and returns None soon after that is set."""

    def __init__(self, work: Callable[[Event], Result | None], threads: Executor, tally: Tally) -> None:
        self.tally, self._cancel = tally, Event()
        self._future = threads.submit(work, self._cancel)

    @property
    def is_done(self) -> bool:
        return self._future.done()

    @property
    def has_begun(self) -> bool:
        return self._future.running()

    @property
    def result(self) -> Result | None:
        has_ended = self._future.done() and not self._future.cancelled()
        return self._future.result() if has_ended and not self._future.exception() else None

    @property
    def error(self) -> str | None:
        has_ended = self._future.done() and not self._future.cancelled()
        return str(error) if has_ended and (error := self._future.exception()) else None

    def cancel(self) -> None:
        """Return once its process has gone."""
        self._cancel.set()
        if not self._future.cancel():
            wait([self._future])
