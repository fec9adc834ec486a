"""Runs work on other threads."""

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
    """Return how many cores this process may use, up to the most that still help."""
    return min(cv2.getNumberOfCPUs(), 16)


def shared_cores() -> int:
    """Return the thread count for a stage that runs beside others. On few cores, more threads only add overhead."""
    return max(1, cores() - 1)


def lower_priority() -> None:
    """Lower the calling thread's priority. Only Linux has priorities for single threads."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 10)


@contextmanager
def keeping_priority() -> Iterator[None]:
    """Restore the scheduling policy after a block that opens an encoder.

    Run by root, SVT-AV1 makes its caller a real-time thread for good. Every thread and process started from that thread
    inherits the policy, and can starve the whole machine.
    """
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


def once(work: Callable[[], Result]) -> Callable[[], Result]:
    """Return a function that does the work at its first call, from any thread, and then keeps only the result."""
    lock, pending, results = threading.Lock(), [work], list[Result]()

    def result() -> Result:
        with lock:
            if not results:
                results.append(pending[0]())
                pending.clear()
        return results[0]

    return result


@contextmanager
def prefetch(items: Iterable[Item], depth: int, name: str) -> Iterator[Iterator[Item]]:
    """Produce `items` on another thread, up to `depth` of them ahead of the consumer.

    An error on that thread is raised in the consumer. The thread ends before the block does, so whatever it reads from
    may then be closed.
    """
    # Ctrl-C can leave a bounded Queue's lock held for ever; SimpleQueue has no such lock in Python.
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
def parallel_map(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int, depth: int, name: str
) -> Iterator[Iterator[Result]]:
    """Map `work` over `items` on a pool of `threads`. Results come in order, and `depth` of them are prefetched."""
    pool = ThreadPoolExecutor(threads, name)
    try:
        with prefetch((pool.submit(work, item) for item in items), depth, name) as started:
            yield (job.result() for job in started)
    finally:
        pool.shutdown(cancel_futures=True)
