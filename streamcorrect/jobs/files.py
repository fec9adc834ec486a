"""The library's calls on one file."""

import logging
import time
from os import PathLike
from pathlib import Path
from typing import Any

from streamcorrect.jobs.outputs import beside, check_outputs, output_name, write_errors
from streamcorrect.jobs.report import Progress, Report
from streamcorrect.jobs.sources import read_footage
from streamcorrect.jobs.still import correct_still
from streamcorrect.jobs.video import correct_video
from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.footage import LensChoice
from streamcorrect.lens.model import Lens
from streamcorrect.media.stills import is_still
from streamcorrect.settings import Settings

log = logging.getLogger(__name__)

AnyPath = str | PathLike[str]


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
    began, source = time.perf_counter(), Path(source)
    settings = Settings.of(settings, **changes, **({"lens": lens} if isinstance(lens, str | PathLike) else {}))
    still = is_still(source)
    output = beside(source, still) if output is None else Path(output)
    warp = None if save_warp is None else Path(save_warp)
    with write_errors(output):
        if output.is_dir():
            output = output / output_name(source, still)
        read = [source, Path(settings.lens), *filter(None, [settings.weights])]
        check_outputs(read, [output, *filter(None, [warp])], settings.overwrite)
        choice = LensChoice(lens, "given", "as given") if isinstance(lens, Lens) else lens
        job = correct_still if still else correct_video
        report = job(source, output, settings, choice if isinstance(choice, LensChoice) else None, warp, progress)
    for note in report.notes:
        log.warning("%s", note)
    report.seconds = time.perf_counter() - began
    return report


def find_lens(source: AnyPath, lens: AnyPath = "auto", profiles: AnyPath | None = None) -> LensChoice:
    """The lens that `correct` would use for a file, and why."""
    settings = Settings.of(lens=lens, profiles=profiles)
    return choose_lens(settings.lens, read_footage(Path(source)), settings.profiles)
