"""Runs a job in a subprocess. Unlike a thread, a process can be killed at once, and never holds the caller's GIL."""

from collections.abc import Callable
from concurrent.futures import wait
from contextlib import closing
from threading import Event
from typing import TypeVar

from streamcorrect.errors import StreamcorrectError
from streamcorrect.workers import POLL, Processes

Result = TypeVar("Result")


def run_apart(job: Callable[[], Result], cancel: Event) -> Result | None:
    """Return the result of `job`, which must pickle, or None if `cancel` is set first."""
    with closing(Processes(1)) as worker, worker.running([job], 1) as (future,):
        while wait([future], POLL).not_done:
            if cancel.is_set():
                return None
    if (error := future.exception()) and not isinstance(error, StreamcorrectError):
        raise StreamcorrectError(f"unexpected {type(error).__name__}: {error}") from error
    return future.result()
