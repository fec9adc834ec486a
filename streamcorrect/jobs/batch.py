"""Many files: side by side here or on a Dask cluster, carrying on after a failure or a kill."""

import logging
import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from streamcorrect.errors import MediaError, SettingsError, StreamcorrectError, needs_extra
from streamcorrect.jobs.card import Task, plan_tasks
from streamcorrect.jobs.files import AnyPath, correct_file
from streamcorrect.jobs.outputs import write_errors
from streamcorrect.jobs.report import Progress, Report
from streamcorrect.jobs.state import Record, fingerprint, source_id
from streamcorrect.lens.choose import check_lens
from streamcorrect.settings import Settings

log = logging.getLogger(__name__)

Watcher = Callable[[str], AbstractContextManager[Progress | None]]  # given a file's name


@dataclass(frozen=True)
class Outcome:
    input: Path
    output: Path
    status: Literal["corrected", "skipped", "failed"]
    report: Report | None = None
    error: str | None = None

    def as_json(self) -> dict[str, Any]:
        paths = {"input": str(self.input), "output": str(self.output)}
        return paths | {"status": self.status, "error": self.error} | (self.report.as_json() if self.report else {})


def correct_all(
    inputs: AnyPath | Sequence[AnyPath],
    folder: AnyPath | None = None,
    settings: Settings | None = None,
    *,
    jobs: int = 1,
    scheduler: str | None = None,
    watch: Watcher = lambda name: nullcontext(),
    **changes: Any,
) -> Iterator[Outcome]:
    """Correct files and folders into `folder`, yielding each file's outcome as it ends. One that an earlier call
    finished with the same settings is skipped. `jobs` run side by side, or a Dask `scheduler` runs them."""
    if jobs < 1:
        raise SettingsError("--jobs is at least 1")
    settings = _anchored(Settings.of(settings, **changes))
    check_lens(settings.lens)
    paths = [Path(path) for path in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    tasks = plan_tasks(paths, None if folder is None else Path(folder), settings)
    if scheduler:
        return _on_cluster(tasks, settings, scheduler)
    if jobs > 1:
        return _side_by_side(tasks, settings, jobs)
    return (run_task(task, settings, watch) for task in tasks)


def run_task(task: Task, settings: Settings, watch: Watcher = lambda name: nullcontext()) -> Outcome:
    """Safe to run again at any point."""
    try:
        with write_errors(task.output):
            if not task.source.is_file():
                raise MediaError(f"cannot read {task.source}: no such file")
            made_by = fingerprint([*task.chapters.before, task.source, *task.chapters.after], settings)
            record = Record(task.output)
            if task.output.exists() and not settings.overwrite:
                if not (entry := record.entry()) or entry["source"] != source_id(task.source):
                    raise MediaError(f"{task.output} exists, and is not our output of this file; pass --overwrite")
                if entry["fingerprint"] == made_by:
                    return Outcome(task.source, task.output, "skipped")
            with record.staging() as staged, watch(task.source.name) as progress:
                report = correct_file(task.source, staged, settings, progress=progress, chapters=task.chapters)
                record.commit(staged, task.source, made_by)
        return Outcome(task.source, task.output, "corrected", replace(report, output=task.output))
    except StreamcorrectError as error:
        return _failed(task, str(error))
    except Exception as error:  # a fault of ours with one file must not cost the night's other files
        log.debug("While correcting %s", task.source, exc_info=True)
        return _failed(task, f"unexpected {type(error).__name__}: {error}")


def _failed(task: Task, reason: str) -> Outcome:
    return Outcome(task.source, task.output, "failed", error=reason)


def _anchored(settings: Settings) -> Settings:
    """Workers may run in another folder."""
    named = {name: value for name, value in settings if isinstance(value, Path)}
    if settings.lens.strip() and settings.lens.lower() != "auto" and Path(settings.lens).expanduser().exists():
        named["lens"] = Path(settings.lens).expanduser()
    return Settings.of(settings, **{name: path.resolve() for name, path in named.items()})


def _side_by_side(tasks: list[Task], settings: Settings, jobs: int) -> Iterator[Outcome]:
    unfinished = []
    pool = ProcessPoolExecutor(min(jobs, len(tasks)), multiprocessing.get_context("spawn"), _die_with_parent)
    try:
        futures = {pool.submit(run_task, task, settings): task for task in tasks}
        for future in as_completed(futures):
            try:
                yield future.result()
            except BrokenProcessPool:
                unfinished.append(futures[future])
    finally:
        workers = list(pool._processes.values())
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.terminate()
    # A dead worker takes the pool with it. Alone, each of the rest shows whether it was the cause.
    for task in unfinished:
        yield from _side_by_side([task], settings, 1) if len(tasks) > 1 else [_failed(task, "its process died")]


def _die_with_parent() -> None:
    """An orphan would still be writing when the command is run again."""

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
                yield future.result()
            except Exception as error:  # its workers kept dying, or lack streamcorrect
                yield _failed(task, f"the cluster could not run it: {type(error).__name__}: {error}")
