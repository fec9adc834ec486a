"""Runs jobs side by side: on this process's threads, or in processes of their own, which do not share Python's lock."""

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib import import_module
from queue import SimpleQueue
from typing import Any, TypeVar

from streamcorrect.errors import StreamcorrectError
from streamcorrect.heap import share_one_heap

Result = TypeVar("Result")

POLL = 0.05  # seconds; on Windows an endless wait cannot be interrupted by Ctrl-C

_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


class WorkerDiedError(StreamcorrectError):
    """The process that ran a job ended before the job did."""


class Workers:
    """Runs jobs in this process. `count` is how many the user wants at once, or None to leave that to each stage."""

    are_local = True

    def __init__(self, count: int | None = 1) -> None:
        self.count = count

    def at_once(self, jobs: int, usual: int) -> int:
        """Return how many of so many jobs to run at once, given the number that suits them on this machine."""
        return min(self.count or usual, jobs)

    def prepare(self, count: int, module: str) -> None:
        """Begin to make so many workers ready for jobs from this module."""

    @contextmanager
    def running(self, jobs: Iterable[Callable[[], Result]], at_once: int) -> Iterator[deque[Future[Result]]]:
        """Start the jobs in order. Those that are unfinished when the block ends are stopped."""
        abandoned, unfinished = threading.Event(), set[Future[Result]]()
        pool = ThreadPoolExecutor(at_once, "job", _abandoned.set, (abandoned,))

        def started(job: Callable[[], Result]) -> Future[Result]:
            unfinished.add(future := pool.submit(self._run, job))
            future.add_done_callback(unfinished.discard)
            return future

        try:
            yield deque(map(started, jobs))
        finally:
            abandoned.set()
            pool.shutdown(wait=False, cancel_futures=True)
            while wait(unfinished.copy(), POLL).not_done:
                self._stop_busy()

    def close(self) -> None:
        """Let the workers go."""

    def _run(self, job: Callable[[], Result]) -> Result:
        return job()

    def _stop_busy(self) -> None:
        """A thread cannot be stopped from outside, so jobs call `stop_if_abandoned`."""


def stop_if_abandoned() -> None:
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise CancelledError


def awaited(future: Future[Result], meanwhile: Callable[[], object] = lambda: None) -> Result:
    """Return the future's result, and call `meanwhile` often until it has one."""
    while wait([future], POLL).not_done:
        meanwhile()
    return future.result()


class Processes(Workers):
    """Each process is started when it is first needed and kept for later jobs, which must pickle. It ends with `close`,
    or as soon as this process does.

    multiprocessing would run the caller's main script again, and share its standard output, which may carry video."""

    def __init__(self, count: int | None = None) -> None:
        super().__init__(count)
        self._idle, self._busy = deque[subprocess.Popen[bytes]](), set[subprocess.Popen[bytes]]()

    def prepare(self, count: int, module: str) -> None:
        with suppress(OSError):  # the first job will report it
            self._idle.extend([self._started(module) for _ in range(count - len(self._idle))])

    def close(self) -> None:
        for process in self._idle:
            process.kill()
        while self._idle:
            _reap(self._idle.pop())

    def _run(self, job: Callable[[], Result]) -> Result:
        message, process = pickle.dumps(job), self._taken()
        assert process.stdin and process.stdout
        try:
            self._busy.add(process)
            pickle.dump(message, process.stdin)
            process.stdin.flush()
            reply = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise WorkerDiedError(f"its process ended with status {_reap(process)}") from None
        finally:
            self._busy.discard(process)
        self._idle.append(process)
        result, error = pickle.loads(reply)
        if error:
            raise error
        return result

    def _stop_busy(self) -> None:
        for process in self._busy.copy():
            process.kill()

    def _taken(self) -> subprocess.Popen[bytes]:
        with suppress(IndexError):
            return self._idle.pop()
        try:
            return self._started()
        except OSError as error:
            raise WorkerDiedError(f"no process could be started: {str(error.strerror).lower()}") from error

    def _started(self, *modules: str) -> subprocess.Popen[bytes]:
        line = [sys.executable, "-P", "-c", f"import {__name__}; {__name__}.serve()", *modules]
        # Each has about a core, on which these libraries' idle threads would only spin.
        threads = {"OPENBLAS_NUM_THREADS": "1"} | ({} if self.count == 1 else {"OPENCV_FOR_THREADS_NUM": "1"})
        environment = threads | dict(os.environ) | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        return subprocess.Popen(line, env=environment, process_group=0, **pipes)  # so that Ctrl-C reaches only us


def _reap(process: subprocess.Popen[bytes]) -> int:
    with suppress(OSError), process:  # closing its input fails if it has not read all of it
        pass
    return process.wait()


def serve() -> None:
    """Be a worker: import the modules named on the command line, and run the jobs that come on standard input."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for stream in (0, 1):  # libraries print, and on Windows they cannot load while a thread reads standard input
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    share_one_heap()
    gc.set_threshold(10_000)
    jobs: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                jobs.put(pickle.load(requests))
        finally:
            os._exit(1)  # an orphan would still be writing when the command is run again

    threading.Thread(target=listen, daemon=True).start()
    for module in sys.argv[1:]:
        import_module(module)
    while True:
        pickle.dump(_reply_to(jobs.get()), replies)
        replies.flush()


def _reply_to(job: bytes) -> bytes:
    try:
        return pickle.dumps((pickle.loads(job)(), None))
    except Exception as error:
        if not isinstance(error, StreamcorrectError):
            error.add_note("".join(traceback.format_exception(error)))
        return pickle.dumps((None, error))
