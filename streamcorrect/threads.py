"""Work on other threads."""

import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from queue import Empty, Queue
from typing import TypeVar

Item = TypeVar("Item")

_POLL = 0.2  # seconds; on Windows an endless wait cannot be interrupted by Ctrl-C


def give_way() -> None:
    """Let other threads go before this one. Only Linux has priorities for single threads."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 10)


@contextmanager
def ahead(items: Iterable[Item], depth: int, name: str) -> Iterator[Iterator[Item]]:
    """The same items, at most `depth` of them made early. The thread's error is raised in the consumer, and the thread
    has ended when the block does, so what it reads from may then be closed."""
    queue: Queue[tuple[Item] | BaseException | None] = Queue(depth)
    stop = threading.Event()

    def produce() -> None:
        try:
            for item in items:
                queue.put((item,))
                if stop.is_set():
                    return
            queue.put(None)
        except BaseException as error:
            queue.put(error)

    def consume() -> Iterator[Item]:
        while True:
            try:
                entry = queue.get(timeout=_POLL)
            except Empty:
                continue
            if isinstance(entry, BaseException):
                raise entry
            if entry is None:
                return
            yield entry[0]

    thread = threading.Thread(target=produce, name=name, daemon=True)
    thread.start()
    try:
        yield consume()
    finally:
        stop.set()
        while thread.is_alive():
            with suppress(Empty):
                queue.get_nowait()
            thread.join(0.005)
