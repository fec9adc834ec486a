"""The library's calls on one file."""

import logging
import time
from os import PathLike
from pathlib import Path
from typing import Any

from streamcorrect.errors import SettingsError
from streamcorrect.jobs.chapters import Chapters, chapters_of
from streamcorrect.jobs.outputs import beside, check_outputs, output_name, write_errors
from streamcorrect.jobs.report import Progress, Report
from streamcorrect.jobs.sources import read_footage
from streamcorrect.jobs.still import correct_still
from streamcorrect.jobs.video import correct_video
from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.footage import LensChoice
from streamcorrect.lens.model import Lens
from streamcorrect.media.opening import PIPE, is_stream
from streamcorrect.media.stills import is_still
from streamcorrect.settings import Settings

log = logging.getLogger(__name__)

AnyPath = str | PathLike[str]

_LITTLE_KEPT = 0.75


def correct(
    source: AnyPath,
    output: AnyPath | None = None,
    settings: Settings | None = None,
    *,
    lens: AnyPath | Lens | LensChoice | None = None,
    save_warp: AnyPath | None = None,
    progress: Progress | None = None,
    **changes: Any,
) -> Report:
    """Correct a video or a photo. Keywords are the fields of `Settings`.

    `output` is a file or an existing folder; left out, it is `NAME_corrected` beside the source. It appears only when
    complete. `progress(done, total)` is called after each frame, and cancels the job by raising.
    """
    source, warp = Path(source), None if save_warp is None else Path(save_warp)
    settings = Settings.of(settings, **changes, **({"lens": lens} if isinstance(lens, str | PathLike) else {}))
    if output is None and is_stream(source):
        raise SettingsError("a pipe has no name, so name the output with -o")
    name = output_name(source, is_still(source), settings.codec)
    output = beside(source, name) if output is None else Path(output)
    with write_errors(output):
        output = output / name if output.is_dir() else output
        chapters = chapters_of(source)
        later = chapters.after if settings.join else ()
        read = [source, *later, Path(settings.lens), *filter(None, [settings.weights])]
        check_outputs(read, [path for path in (output, warp) if path and path != PIPE], settings.overwrite)
        choice = LensChoice(lens, "given", "as given") if isinstance(lens, Lens) else lens
        given = choice if isinstance(choice, LensChoice) else None
        report = correct_file(source, output, settings, given, warp, progress, chapters)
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
    if is_still(source):
        report = correct_still(source, output, settings, lens, save_warp, progress)
    else:
        report = correct_video(source, output, settings, lens, save_warp, progress, chapters)
    report.seconds = time.perf_counter() - began
    advice = "; --frame rectangle keeps more" if report.view_kept < _LITTLE_KEPT and settings.frame == "crop" else ""
    log.info("Kept %.0f%% of the view%s", 100 * report.view_kept, advice)
    return report


def find_lens(source: AnyPath, lens: AnyPath = "auto", profiles: AnyPath | None = None) -> LensChoice:
    """The lens that `correct` would use for a file, and why."""
    settings = Settings.of(lens=lens, profiles=profiles)
    return choose_lens(settings.lens, read_footage(Path(source)), settings.profiles)
