"""Where a job's analysis comes from: the user, a file beside the clip, another chapter's job, or the footage."""

import glob
import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from streamcorrect.errors import MediaError
from streamcorrect.jobs.job import Job
from streamcorrect.pipeline.analysing import analyse
from streamcorrect.pipeline.analysis import Analysis
from streamcorrect.pipeline.method import Method
from streamcorrect.pipeline.needs import Needs
from streamcorrect.pipeline.recording import Recording
from streamcorrect.settings import Settings

log = logging.getLogger(__name__)

ENDING = ".analysis"


def analysis_names(clip: Path) -> tuple[str, str]:
    """Return the usual name of a clip's analysis, and the name for a clip that shares its stem with another."""
    return clip.stem + ENDING, clip.name + ENDING


def shared_name(recording: Recording) -> str:
    """Return a name for a recording's analysis that every one of its chapters arrives at."""
    return next(iter(recording.chapters.values())).digest + ENDING


def saved_analyses(clips: list[Path], named: Path | None = None) -> list[Path]:
    """Return the files that might hold these clips' analysis: those beside them, unless a file or folder is `named`."""
    if named and not named.is_dir():
        return [named]
    names = [(clip, name) for clip in clips for name in analysis_names(clip)]
    if named:
        return [path for _, name in names for path in sorted(named.rglob(glob.escape(name)))]
    return [path for clip, name in names if (path := clip.with_name(name)).is_file()]


def other_flags(clips: list[Path], named: Path | None, settings: Settings) -> list[str]:
    """Return the flags that these clips' saved analyses were measured with, where the settings have others."""
    ours = Method.of(settings).flags.items()
    saved = (Analysis.load(path).method.flags.items() for path in saved_analyses(clips, named))
    return sorted(f"{name}={value}" for flags in saved for name, value in flags - ours)


def analysis_for(job: Job, recording: Recording) -> tuple[Analysis, list[str]]:
    """Return the job's analysis, and a note on each saved one that was passed over. A named one that does not fit is an
    error."""
    notes = []
    for name, analysis in _candidates(job, recording):
        if not (obstacle := _obstacle(analysis, job, recording)):
            log.info("Planning from %s", name)
            return analysis, []
        if job.analysis and not (isinstance(job.analysis, Path) and job.analysis.is_dir()):
            raise MediaError(f"{name} cannot be used for {job.source}: {obstacle}")
        notes.append(f"Passed over {name}: {obstacle}")
    if job.shared_analyses and not job.lens:
        return _shared(job, recording, job.shared_analyses), notes
    return analyse(recording, job.settings, job.lens, workers=job.workers), notes


def _candidates(job: Job, recording: Recording) -> Iterator[tuple[str, Analysis]]:
    if isinstance(job.analysis, Analysis):
        yield "the given analysis", job.analysis
        return
    for path in saved_analyses(list(recording.starts), job.analysis):
        yield path.name, Analysis.load(path)


def _obstacle(analysis: Analysis, job: Job, recording: Recording) -> str | None:
    known = {chapter.digest for chapter in analysis.chapters}
    if recording.chapters[job.source].digest not in known:
        return "it is of another clip, or the clip has changed since"
    if missing := [
        path for path in job.joined if path in recording.starts and recording.chapters[path].digest not in known
    ]:
        return f"it does not cover {missing[0].name}"
    if job.lens and job.lens.fitted(analysis.footage).lens != analysis.lens.lens:
        return "it was measured with another lens"
    if not Needs.of(job.settings, analysis.lens) <= analysis.parts:
        return "it lacks a part that these settings need"
    return analysis.method.conflict(job.settings, recording.starts)


def matching_analysis(
    path: Path, recording: Recording, settings: Settings, needs: Needs | None = None
) -> Analysis | None:
    """Return the analysis saved at `path` if analysing this recording would give the same, and otherwise None."""
    with suppress(MediaError):
        saved = Analysis.load(path)
        is_same = saved.chapters == tuple(recording.chapters.values())
        is_enough = (needs or Needs.of(settings, saved.lens)) <= saved.parts
        if is_same and is_enough and saved.method == Method.of(settings, recording.starts):
            return saved
    return None


def _shared(job: Job, recording: Recording, folder: Path) -> Analysis:
    """Return the analysis that a recording's chapters share, or that a stopped run left. Whichever job comes first
    measures it, in this process or another, and the rest wait."""
    path = folder / shared_name(recording)
    with FileLock(path.with_suffix(".lock")):
        if not (analysis := matching_analysis(path, recording, job.settings)):
            analysis = analyse(recording, job.settings, workers=job.workers)
            analysis.save(path)
        return analysis
