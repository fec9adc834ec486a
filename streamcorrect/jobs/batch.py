"""Corrects many files, in local processes or on a Dask cluster. A batch survives a failure, and resumes after a
kill."""

import os
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from streamcorrect.errors import MediaError, StreamcorrectError
from streamcorrect.jobs.card import Batch, Task, plan_batch
from streamcorrect.jobs.cluster import anchored, workers_for
from streamcorrect.jobs.files import AnyPath
from streamcorrect.jobs.outcome import Outcome
from streamcorrect.jobs.small_files import small_files
from streamcorrect.jobs.task import Watcher, failed, run_task, tidy_up, unwatched
from streamcorrect.lens.choose import check_lens
from streamcorrect.pipeline.needs import needs_pytorch
from streamcorrect.settings import Settings
from streamcorrect.workers import WorkerDiedError, Workers

__all__ = ["Outcome", "correct_all"]

_DIED = "its process died, as happens when memory runs out"


def correct_all(
    inputs: AnyPath | Sequence[AnyPath],
    folder: AnyPath | None = None,
    settings: Settings | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    watch: Watcher = unwatched,
    analysis: AnyPath | None = None,
    **changes: Any,
) -> Generator[Outcome]:
    """Correct files and folders into `folder`, and yield each file's outcome when it is known.

    A file that an earlier call finished with the same settings is skipped. `jobs` files are corrected at once, or
    as many as a Dask `scheduler` takes; a lone video is split among them. `analysis` is a folder of saved analyses,
    if they are not beside the clips.
    """
    settings = anchored(Settings.of(settings, **changes))
    check_lens(settings.lens)
    paths = [Path(path) for path in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    batch = plan_batch(paths, None if folder is None else Path(folder), settings)
    if analysis:
        if not Path(analysis).exists():
            raise MediaError(f"cannot read {analysis}: no such file or folder")
        batch = replace(batch, tasks=[replace(task, analysis=Path(analysis).resolve()) for task in batch.tasks])
    return _outcomes(batch, settings, watch, workers_for(jobs, scheduler))


def _outcomes(batch: Batch, settings: Settings, watch: Watcher, workers: Workers) -> Generator[Outcome]:
    with closing(workers):
        yield from _results(batch.tasks, settings, watch, workers)
    yield from (Outcome(path, None, "passed_over", reason=reason) for path, reason in batch.passed_over.items())
    yield from (Outcome(path, None, "failed", error=reason) for path, reason in batch.unreadable.items())


def _results(tasks: list[Task], settings: Settings, watch: Watcher, workers: Workers) -> Iterator[Outcome]:
    """Small files are corrected side by side unasked. The rest take turns, since each can use every core."""
    if (workers.count or 1) > 1 and len(tasks) > 1:
        yield from _side_by_side(tasks, settings, workers, workers.at_once(len(tasks), 1))
        return
    done = set[Path]()
    for small, at_once in () if workers.count or needs_pytorch(settings) else small_files(tasks):
        yield from _side_by_side(small, settings, workers, at_once)
        done.update(task.output for task in small)
    for task in tasks:
        if task.output not in done:
            yield from run_task(task, settings, watch, workers)


def _side_by_side(tasks: list[Task], settings: Settings, workers: Workers, at_once: int) -> Iterator[Outcome]:
    to_repeat = []
    try:
        with workers.running([partial(run_task, task, settings) for task in tasks], at_once) as futures:
            task_of = dict(zip(futures, tasks, strict=True))
            for future in as_completed(futures):
                task = task_of[future]
                try:
                    yield from future.result()
                except WorkerDiedError as error:
                    if workers.are_local and len(tasks) > 1:  # alone, it may have the memory that it needs
                        to_repeat.append(task)
                    else:
                        yield from failed(task, _DIED if workers.are_local else str(error))
                except (StreamcorrectError, OSError) as error:
                    yield from failed(task, str(error))
    finally:
        for task in tasks:
            tidy_up(task)
    for task in to_repeat:
        yield from _side_by_side([task], settings, workers, 1)
