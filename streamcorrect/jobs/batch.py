"""Corrects many files, in local processes or on a Dask cluster. A batch survives a failure, and resumes after a
kill."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from streamcorrect.errors import MediaError, SettingsError, StreamcorrectError, needs_extra
from streamcorrect.jobs.card import Batch, Task, plan_batch
from streamcorrect.jobs.files import AnyPath
from streamcorrect.jobs.outcome import Outcome
from streamcorrect.jobs.task import Watcher, failed, run_task, tidy_up, unwatched
from streamcorrect.lens.choose import check_lens
from streamcorrect.settings import Settings

__all__ = ["Outcome", "correct_all"]

_DIED = "its process died, as happens when memory runs out"
_WORKERS_DIED = "every worker that took it died; if memory ran out, start them with a higher --memory-limit"


def correct_all(
    inputs: AnyPath | Sequence[AnyPath],
    folder: AnyPath | None = None,
    settings: Settings | None = None,
    *,
    jobs: int = 1,
    scheduler: str | None = None,
    watch: Watcher = unwatched,
    analysis: AnyPath | None = None,
    **changes: Any,
) -> Generator[Outcome]:
    """Correct files and folders into `folder`, and yield each file's outcome when it is known.

    A file that an earlier call finished with the same settings is skipped. `jobs` files are corrected in parallel,
    unless a Dask `scheduler` runs them. `analysis` is a folder of saved analyses, if they are not beside the clips.
    """
    if jobs < 1:
        raise SettingsError("--jobs is at least 1")
    settings = _anchored(Settings.of(settings, **changes))
    check_lens(settings.lens)
    paths = [Path(path) for path in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    batch = plan_batch(paths, None if folder is None else Path(folder), settings)
    if analysis:
        if not Path(analysis).exists():
            raise MediaError(f"cannot read {analysis}: no such file or folder")
        batch = replace(batch, tasks=[replace(task, analysis=Path(analysis).resolve()) for task in batch.tasks])
    if scheduler:
        return _outcomes(batch, _on_cluster(batch.tasks, settings, scheduler))
    if jobs > 1:
        return _outcomes(batch, _in_processes(batch.tasks, settings, jobs))
    return _outcomes(batch, (outcome for task in batch.tasks for outcome in run_task(task, settings, watch)))


def _outcomes(batch: Batch, done: Iterator[Outcome]) -> Generator[Outcome]:
    yield from done
    yield from (Outcome(path, None, "passed_over", reason=reason) for path, reason in batch.passed_over.items())
    yield from (Outcome(path, None, "failed", error=reason) for path, reason in batch.unreadable.items())


def _anchored(settings: Settings) -> Settings:
    """Make the paths in the settings absolute, since workers may run in another folder."""
    named = {name: value for name, value in settings if isinstance(value, Path)}
    if settings.lens.strip() and settings.lens.lower() != "auto" and Path(settings.lens).expanduser().exists():
        named["lens"] = Path(settings.lens).expanduser()
    return Settings.of(settings, **{name: path.resolve() for name, path in named.items()})


def _in_processes(tasks: list[Task], settings: Settings, jobs: int) -> Iterator[Outcome]:
    unfinished: list[Task] = []
    pool = _new_pool(min(jobs, len(tasks)))
    try:
        futures = {pool.submit(run_task, task, settings): task for task in tasks}
        for future in as_completed(futures):
            try:
                yield from future.result()
            except BrokenProcessPool:
                unfinished.append(futures[future])
    finally:
        workers = list(pool._processes.values())
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.kill()
        for worker in workers:
            worker.join()
        for task in tasks:
            tidy_up(task)
    # One dead worker breaks the whole pool. Each unfinished task is run again alone, to find which was the cause.
    for task in unfinished:
        yield from _in_processes([task], settings, 1) if len(tasks) > 1 else failed(task, _DIED)


def _new_pool(workers: int) -> ProcessPoolExecutor:
    """Start a pool with SIGHUP blocked. Python's resource tracker inherits the block, and so outlasts our cleanup."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        return ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker)


def _start_worker() -> None:
    """Leave Ctrl-C to the parent, and exit when the parent dies. An orphan would still be writing when the command is
    run again."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _on_cluster(tasks: list[Task], settings: Settings, scheduler: str) -> Iterator[Outcome]:
    with needs_extra("cluster", "--scheduler"):
        import distributed
    try:
        client = distributed.Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise StreamcorrectError(f"cannot reach the Dask scheduler at {scheduler}") from error
    with client:
        futures = {client.submit(run_task, task, settings, pure=False): task for task in tasks}
        for future in distributed.as_completed(futures, loop=client.loop):
            task = futures.pop(future)
            try:
                yield from future.result()
            except distributed.KilledWorker:
                yield from failed(task, _WORKERS_DIED)
            except Exception as error:  # for example, the workers lack streamcorrect
                yield from failed(task, f"the cluster could not run it: {type(error).__name__}: {error}")
