"""Work on other threads."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TypeVar

import cv2

Item = TypeVar("Item")
Result = TypeVar("Result")

_POLL = 0.2  # seconds; on Windows an endless wait cannot be interrupted by Ctrl-C


def cores() -> int:
    """That this process may use, up to as many as still help."""
    return min(cv2.getNumberOfCPUs(), 16)


def shared_cores() -> int:
    """For a stage that runs beside others. Where cores are few, more threads only cost their coordination."""
    return max(1, cores() - 1)


def give_way() -> None:
    """Let other threads go before this one. Only Linux has priorities for single threads."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 10)


@contextmanager
def keeping_priority() -> Iterator[None]:
    """For opening an encoder. Run by root, SVT-AV1 makes its caller a real-time thread for good. Each thread and
    process started from there inherits that, and can starve the whole machine."""
    if sys.platform != "linux":
        yield
        return
    policy, priority, earlier = os.sched_getscheduler(0), os.sched_getparam(0), _thread_ids()
    try:
        yield
    finally:
        if os.sched_getscheduler(0) != policy:
            for thread in {threading.get_native_id()} | (_thread_ids() - earlier):
                with suppress(ProcessLookupError):
                    os.sched_setscheduler(thread, policy, priority)


def _thread_ids() -> set[int]:
    return {int(task.name) for task in Path("/proc/self/task").glob("*")}


@contextmanager
def prefetch(items: Iterable[Item], depth: int, name: str) -> Iterator[Iterator[Item]]:
    """The same items, at most `depth` of them made early. The thread's error is raised in the consumer, and the thread
    has ended when the block does, so what it reads from may then be closed."""
    # Ctrl-C can leave a bounded Queue's lock held for ever; SimpleQueue has none in Python.
    queue: SimpleQueue[tuple[Item] | BaseException | None] = SimpleQueue()
    room: SimpleQueue[None] = SimpleQueue()
    stop = threading.Event()
    for _ in range(depth):
        room.put(None)

    def produce() -> None:
        try:
            for item in items:
                room.get()
                if stop.is_set():
                    return
                queue.put((item,))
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
            room.put(None)
            yield entry[0]

    thread = threading.Thread(target=produce, name=name, daemon=True)
    try:
        thread.start()
        yield consume()
    finally:
        stop.set()
        room.put(None)
        while thread.is_alive():
            thread.join(_POLL)


@contextmanager
def side_by_side(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int, depth: int, name: str
) -> Iterator[Iterator[Result]]:
    """Each item's result in order, made on so many threads, and early as `prefetch` has it."""
    pool = ThreadPoolExecutor(threads, name)
    try:
        with prefetch((pool.submit(work, item) for item in items), depth, name) as started:
            yield (job.result() for job in started)
    finally:
        pool.shutdown(cancel_futures=True)
