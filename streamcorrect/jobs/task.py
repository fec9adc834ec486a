"""One task of a batch: a clip or photo and its sidecars, each made unless an earlier run has made it."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from streamcorrect.errors import MediaError, StreamcorrectError, UnsuitableError
from streamcorrect.jobs.analyses import other_flags
from streamcorrect.jobs.card import Task
from streamcorrect.jobs.clip_settings import with_clip_settings
from streamcorrect.jobs.files import correct_file, photo_left_alone
from streamcorrect.jobs.job import Job
from streamcorrect.jobs.listing import OURS, looks_still
from streamcorrect.jobs.outcome import Outcome
from streamcorrect.jobs.outputs import is_renamed_heic, write_errors
from streamcorrect.jobs.sidecars import Sidecar
from streamcorrect.jobs.sources import is_marked
from streamcorrect.jobs.state import STATE_FOLDER, Record, fingerprint, source_id
from streamcorrect.jobs.still import PlannedPhoto
from streamcorrect.pipeline.passes import Progress
from streamcorrect.settings import Settings
from streamcorrect.workers import Workers

log = logging.getLogger(__name__)

Watcher = Callable[[str], AbstractContextManager[Progress | None]]  # takes a file's name, and gives its progress


def unwatched(name: str) -> AbstractContextManager[None]:
    return nullcontext()


def run_task(
    task: Task, settings: Settings, watch: Watcher = unwatched, workers: Workers | None = None
) -> list[Outcome]:
    """Run a task. It is safe to run again after any interruption, and in two places at once."""
    inputs = [*task.chapters.before, task.source, *task.chapters.after]
    try:
        settings = with_clip_settings(task.source, settings)
        measured = [] if looks_still(task.source) else other_flags(inputs, task.analysis, settings)
    except StreamcorrectError as error:
        return failed(task, str(error))
    task, photo = _with_source_ending(task, settings)
    expected = Outcome(task.source, task.output, "corrected", joined=task.joined)
    outcome = _made(
        expected, inputs, settings, partial(_correct, task, settings, watch, photo, workers or Workers()), measured
    )
    if outcome.status in ("failed", "passed_over"):
        return [outcome, *_orphans(task)]
    return [outcome, *(_copied(sidecar, task, settings) for sidecar in task.sidecars)]


def failed(task: Task, reason: str) -> list[Outcome]:
    return [Outcome(task.source, task.output, "failed", error=reason, joined=task.joined), *_orphans(task)]


def tidy_up(task: Task) -> None:
    """Remove a task's staged files, after the process that was running it has died."""
    for output in (task.output, *(sidecar.beside(task.output) for sidecar in task.sidecars)):
        Record(output).clear_staging()


def _with_source_ending(task: Task, settings: Settings) -> tuple[Task, PlannedPhoto | None]:
    """Give the output the source's ending if it is a HEIC that needs no change. Errors are ignored here, since they are
    reported when the file is corrected."""
    if not is_renamed_heic(task.source, task.output.name):
        return task, None
    renamed = replace(task, output=task.output.with_suffix(task.source.suffix))
    with suppress(Exception):
        for done in (task, renamed):  # by an earlier run, so that the photo need not be planned again
            if (Record(done.output).entry() or {}).get("fingerprint") == fingerprint([task.source], settings):
                return done, None
        if photo := photo_left_alone(task.source, task.output.name, settings):
            return renamed, photo
    return task, None


def _made(
    expected: Outcome,
    inputs: list[Path],
    settings: Settings,
    make: Callable[[Outcome, Path], Outcome],
    measured: Sequence[str] = (),
) -> Outcome:
    """Make an output unless it is up to date. `make` writes it to the staged path, and returns the outcome."""
    source, output = expected.input, expected.output
    assert output
    try:
        with write_errors(output):
            if not source.is_file():
                raise MediaError(f"cannot read {source}: no such file")
            made_by, record = fingerprint(inputs, settings, measured), Record(output)
            with record.staging() as staged:
                if output.exists() and not settings.overwrite:
                    if not (entry := record.entry()) or entry["source"] != source_id(source):
                        raise MediaError(f"{output} exists, and is not our output of this file; pass --overwrite")
                    if entry["fingerprint"] == made_by:
                        reason = entry.get("left_alone")
                        return replace(expected, status="left_alone" if reason else "skipped", reason=reason)
                outcome = make(expected, staged)
                if outcome.output:
                    record.commit(staged, source, made_by, settings.overwrite, outcome.reason)
                return outcome
    except StreamcorrectError as error:
        return replace(expected, status="failed", error=str(error))
    except Exception as error:  # a fault of ours with one file must not cost the night's other files
        log.debug("While correcting %s", source, exc_info=True)
        return replace(expected, status="failed", error=f"unexpected {type(error).__name__}: {error}")


def _correct(
    task: Task,
    settings: Settings,
    watch: Watcher,
    photo: PlannedPhoto | None,
    workers: Workers,
    expected: Outcome,
    staged: Path,
) -> Outcome:
    if not task.named and is_marked(task.source):
        return _passed_over(expected, OURS)
    try:
        with watch(task.source.name) as progress:
            job = Job(task.source, staged, settings, progress=progress, chapters=task.chapters, analysis=task.analysis)
            job = replace(job, workers=workers, progress_folder=Record(task.output).progress_folder)
            if (task.chapters.before or task.chapters.after) and not (settings.start or settings.end or job.joined):
                job = replace(job, shared_analyses=task.output.parent / STATE_FOLDER)
            report = correct_file(job, photo)
    except UnsuitableError as error:
        if task.named:
            raise
        return _passed_over(expected, str(error).replace(str(task.source), "it"))
    outcome = replace(expected, report=replace(report, output=task.output))
    return replace(outcome, status="left_alone", reason=report.lens.reason) if report.left_alone else outcome


def _copied(sidecar: Sidecar, task: Task, settings: Settings) -> Outcome:
    first, *later = sidecar.files
    expected = Outcome(first, sidecar.beside(task.output), "copied", joined=tuple(later))
    recut = bool(task.joined or settings.start or settings.end) and not looks_still(task.source)
    if reason := sidecar.obstacle(settings, recut):
        return _passed_over(expected, reason)

    def copy(outcome: Outcome, staged: Path) -> Outcome:
        sidecar.write(staged, [task.source, *task.joined], settings, recut)
        return outcome

    return _made(expected, [*sidecar.files, *task.joined], settings, copy)


def _orphans(task: Task) -> list[Outcome]:
    paths = (path for sidecar in task.sidecars for path in sidecar.files)
    return [Outcome(path, None, "passed_over", reason=f"{task.source.name} was not corrected") for path in paths]


def _passed_over(expected: Outcome, reason: str) -> Outcome:
    return replace(expected, output=None, status="passed_over", reason=reason)
