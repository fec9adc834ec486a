"""The library's calls on one file."""

import logging
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from streamcorrect.arrays import Size
from streamcorrect.atomic import atomic_path
from streamcorrect.errors import LensError, SettingsError, enough_memory
from streamcorrect.jobs.chapters import Chapters, chapters_of
from streamcorrect.jobs.joining import NOT_JOINED, following
from streamcorrect.jobs.one_frame import correct_one_frame
from streamcorrect.jobs.outputs import beside, check_outputs, names_a_still, output_name, write_errors
from streamcorrect.jobs.report import Progress, Report
from streamcorrect.jobs.sidecars import SidecarFinder, namesakes
from streamcorrect.jobs.sources import read_footage
from streamcorrect.jobs.still import correct_still
from streamcorrect.jobs.video import correct_video
from streamcorrect.lens.footage import LensChoice
from streamcorrect.lens.given import AnyLens, given_lens, lens_setting
from streamcorrect.media.decode.opening import PIPE, is_stream
from streamcorrect.media.photos.stills import is_still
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
    **changes: Any,
) -> Report:
    """Correct a video or a photo. Keywords are the fields of `Settings`.

    `output` is a file or an existing folder; left out, it is `NAME_corrected` beside the source. It appears only when
    complete. `progress(done, total)` is called after each frame, and cancels the job by raising. Videos that it is
    `followed_by` are joined to it, in that order. If `output` names a photo, it gets a video's frame at `start`.
    """
    source, warp = Path(source), None if save_warp is None else Path(save_warp)
    settings = Settings.of(settings, **changes, **lens_setting(lens))
    settings = Settings.of(settings, join=True) if followed_by else settings
    if output is None and is_stream(source):
        raise SettingsError("a pipe has no name, so name the output with -o")
    still = is_still(source)
    if followed_by and any(is_still(Path(path)) for path in (source, *followed_by)):
        raise SettingsError("only videos can be joined")
    name = output_name(source, still, settings.codec)
    output = beside(source, name) if output is None else Path(output)
    with write_errors(output):
        output = output / name if output.is_dir() else output
        later = tuple(map(Path, followed_by)) or (following(source) if settings.join and not still else ())
        chapters = replace(chapters_of(source), after=later) if settings.join else chapters_of(source)
        read = [source, *later, Path(settings.lens), *filter(None, [settings.weights])]
        check_outputs(read, [path for path in (output, warp) if path and path != PIPE], settings.overwrite)
        given = given_lens(lens, lambda: _frame_size(source))
        with atomic_path(warp, settings.overwrite) if warp else nullcontext() as meshes:
            report = correct_file(source, output, settings, given, meshes, progress, chapters)
        is_one_frame = names_a_still(output) and not still
        if output != PIPE and not is_stream(source) and not is_one_frame:
            recut = bool(later or settings.start or settings.end) and not still
            report.notes += _copy_sidecars([source, *later], output, settings, recut)
    for note in report.notes:
        log.warning("%s", note)
    return report


def correct_file(
    source: Path,
    output: Path,
    settings: Settings,
    lens: LensChoice | None = None,
    save_warp: Path | None = None,
    progress: Progress | None = None,
    chapters: Chapters = Chapters(),  # noqa: B008 (frozen)
) -> Report:
    """The work of `correct`, once it is known that the outputs may be written."""
    began = time.perf_counter()
    with enough_memory(f"correcting {source}"):
        if is_still(source):
            report = correct_still(source, output, settings, lens, save_warp, progress)
        elif names_a_still(output):
            report = correct_one_frame(source, output, settings, lens, save_warp, progress, chapters)
        else:
            report = correct_video(source, output, settings, lens, save_warp, progress, chapters)
            report.notes += [NOT_JOINED] if settings.join and not chapters.after else []
    report.seconds = time.perf_counter() - began
    advice = "; --frame rectangle keeps more" if report.view_kept < _LITTLE_KEPT and settings.frame == "crop" else ""
    log.info("Kept %.0f%% of the view%s", 100 * report.view_kept, advice)
    return report


def _copy_sidecars(clips: list[Path], output: Path, settings: Settings, recut: bool) -> list[str]:
    """And say what became of each."""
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
