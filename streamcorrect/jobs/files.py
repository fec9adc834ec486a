"""Corrects one file: the library's `correct`, and the part of it that batches share."""

import logging
import time
from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from streamcorrect.arrays import Size
from streamcorrect.atomic import atomic_path
from streamcorrect.errors import LensError, SettingsError, enough_memory
from streamcorrect.jobs.chapters import chapters_of
from streamcorrect.jobs.clip_settings import with_clip_settings
from streamcorrect.jobs.cluster import anchored_job, workers_for
from streamcorrect.jobs.job import Job
from streamcorrect.jobs.joining import NOT_JOINED, following
from streamcorrect.jobs.one_frame import correct_one_frame
from streamcorrect.jobs.outputs import beside, check_outputs, is_renamed_heic, names_a_still, output_name, write_errors
from streamcorrect.jobs.report import Report
from streamcorrect.jobs.sidecars import SidecarFinder, namesakes
from streamcorrect.jobs.sources import read_footage
from streamcorrect.jobs.still import PlannedPhoto, correct_still, planned_photo
from streamcorrect.jobs.video import correct_video
from streamcorrect.lens.footage import LensChoice
from streamcorrect.lens.given import AnyLens, given_lens, lens_setting
from streamcorrect.media.decode.opening import PIPE, is_stream
from streamcorrect.media.photos.stills import is_still
from streamcorrect.pipeline.analysis import Analysis
from streamcorrect.pipeline.passes import Progress
from streamcorrect.settings import Settings

log = logging.getLogger(__name__)

AnyPath = str | PathLike[str]

_LITTLE_KEPT = 0.75


def correct(
    source: AnyPath,
    output: AnyPath | None = None,
    settings: Settings | None = None,
    *,
    lens: AnyLens | None = None,
    save_warp: AnyPath | None = None,
    progress: Progress | None = None,
    followed_by: Sequence[AnyPath] = (),
    analysis: Analysis | AnyPath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **changes: Any,
) -> Report:
    """Correct a video or a photo. Keywords are the fields of `Settings`.

    `output` is a file or an existing folder; left out, it is `NAME_corrected` beside the source. It appears only when
    complete. `progress(done, total)` is called after each frame, and cancels the job by raising. The videos in
    `followed_by` are joined to the source, in that order. If `output` names a photo, it gets a video's frame at
    `start`. A video is planned from its `analysis`, or from the NAME.analysis beside it, and is otherwise analysed
    first. A long video is corrected as ranges side by side: `jobs` at once, or on a Dask `scheduler`."""
    source, warp = Path(source), None if save_warp is None else Path(save_warp)
    settings = with_clip_settings(source, Settings.of(settings, **changes, **lens_setting(lens)))
    settings = Settings.of(settings, join=True) if followed_by else settings
    if output is None and is_stream(source):
        raise SettingsError("a pipe has no name, so name the output with -o")
    still = is_still(source)
    if followed_by and any(is_still(Path(path)) for path in (source, *followed_by)):
        raise SettingsError("only videos can be joined")
    name = output_name(source, still, settings.codec)
    if still and analysis:
        raise SettingsError("an analysis is of a video, and a photo needs none")
    given, photo = given_lens(lens, lambda: _frame_size(source)), None
    if (
        still
        and (output is None or Path(output).is_dir())
        and (photo := photo_left_alone(source, name, settings, given))
    ):
        name = source.name
    output = beside(source, name) if output is None else Path(output)
    analysis = Path(analysis) if isinstance(analysis, str | PathLike) else analysis
    with write_errors(output):
        output = output / name if output.is_dir() else output
        later = tuple(map(Path, followed_by)) or (following(source) if settings.join and not still else ())
        chapters = replace(chapters_of(source), after=later) if settings.join else chapters_of(source)
        read = [
            source,
            *later,
            Path(settings.lens),
            *(path for path in (settings.weights, analysis) if isinstance(path, Path)),
        ]
        check_outputs(read, [path for path in (output, warp) if path and path != PIPE], settings.overwrite)
        with (
            atomic_path(warp, settings.overwrite) if warp else nullcontext() as meshes,
            closing(workers_for(jobs, scheduler)) as workers,
        ):
            job = Job(source, output, settings, given, meshes, progress, chapters, analysis, workers=workers)
            report = (
                replace(correct_file(anchored_job(job), photo), output=output)
                if scheduler
                else correct_file(job, photo)
            )
        is_one_frame = names_a_still(output) and not still
        if output != PIPE and not is_stream(source) and not is_one_frame:
            recut = bool(later or settings.start or settings.end) and not still
            report.notes += _copy_sidecars([source, *later], output, settings, recut)
    for note in report.notes:
        log.warning("%s", note)
    return report


def correct_file(job: Job, photo: PlannedPhoto | None = None) -> Report:
    """Do the work of `correct`, once it is known that the outputs may be written."""
    began, settings = time.perf_counter(), job.settings
    with enough_memory(f"correcting {job.source}"):
        if is_still(job.source):
            report = correct_still(job, photo)
        elif names_a_still(job.output):
            report = correct_one_frame(job)
        else:
            report = correct_video(job)
            report.notes += [NOT_JOINED] if settings.join and not job.joined else []
    report.seconds = time.perf_counter() - began
    if report.left_alone:
        log.info("Left alone: no pixel has moved")
    else:
        log.info("Kept %.0f%% of the view%s", 100 * report.view_kept, _advice(report, settings))
    return report


def photo_left_alone(
    source: Path, name: str, settings: Settings, lens: LensChoice | None = None
) -> PlannedPhoto | None:
    """Return the planned photo if it is a HEIC that needs no change, and so can stay a HEIC. One with a gain map is
    otherwise written as a JPEG, which can hold the warped map."""
    if not is_renamed_heic(source, name) or settings.lut or settings.strip_location:
        return None
    with enough_memory(f"correcting {source}"):
        photo = planned_photo(source, settings, lens)
    return photo if photo.plan.changes_nothing else None


def _advice(report: Report, settings: Settings) -> str:
    """Suggest --frame rectangle only where it is allowed and would help. A rectangle cannot be aimed, and wins back
    only the view that straightening lost."""
    could_fill = settings.frame == "crop" and not (settings.reframes or settings.follows)
    was_straightened = any("straightened" in shot.done for shot in report.shots) or not report.shots
    helps = report.view_kept < _LITTLE_KEPT and could_fill and was_straightened
    return "; --frame rectangle keeps more" if helps else ""


def _copy_sidecars(clips: list[Path], output: Path, settings: Settings, recut: bool) -> list[str]:
    """Copy the clips' sidecars beside the output, and return a note on what became of each."""
    notes = []
    for sidecar in SidecarFinder(namesakes(clips)).take(clips):
        first, copy = sidecar.files[0], sidecar.beside(output)
        if copy.exists() and (copy.samefile(first) or not settings.overwrite):
            notes.append(f"Did not copy {first.name}: {copy} is there already")
        elif reason := sidecar.obstacle(settings, recut):
            notes.append(f"Did not copy {first.name}: {reason}")
        else:
            with write_errors(copy), atomic_path(copy, settings.overwrite) as partial:
                sidecar.write(partial, clips, settings, recut)
            notes.append(f"Copied {first.name} to {copy}")
    return notes


def _frame_size(source: Path) -> Size:
    if is_stream(source):
        raise LensError("a pipe's frame size is not known beforehand; add image_width and image_height")
    return read_footage(source).size
