"""Finds the lens of a file or of frames in memory, and analyses a whole video."""

from collections.abc import Iterable
from itertools import islice
from math import inf
from os import PathLike
from pathlib import Path
from typing import Any

from streamcorrect.api.frames import given_frame
from streamcorrect.errors import MediaError
from streamcorrect.jobs.analysing import analyse_file, lens_of_file, measuring_settings
from streamcorrect.jobs.sources import read_footage
from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.lens.given import AnyLens, given_lens, lens_setting
from streamcorrect.media.frames import peek
from streamcorrect.media.orientation import Orientation
from streamcorrect.pipeline.analysis import Analysis
from streamcorrect.pipeline.passes import Progress
from streamcorrect.settings import Settings

_MOST_FRAMES = 120


def analyse(
    source: str | PathLike[str],
    settings: Settings | None = None,
    *,
    lens: AnyLens | None = None,
    progress: Progress | None = None,
    **changes: Any,
) -> Analysis:
    """Measure everything that a plan of this video may need, along with the other chapters of its recording.

    Keywords are the fields of `Settings`. Only those that say how to measure have any effect.
    """
    path = Path(source)
    settings = measuring_settings(path, settings, **changes, **lens_setting(lens))
    return analyse_file(path, settings, given_lens(lens, lambda: read_footage(path).size), progress)


def find_lens(
    source: Any, lens: AnyLens = "auto", profiles: str | PathLike[str] | None = None, *, bgr: bool = False
) -> LensChoice:
    """Return the lens that `correct` would use, with the evidence for it.

    `source` is a file, any frame that a `Corrector` takes, or consecutive frames in a list, batch or iterator.
    """
    settings, is_file = Settings.of(profiles=profiles, **lens_setting(lens)), isinstance(source, str | PathLike)
    if is_file and lens_setting(lens):
        return lens_of_file(Path(source), settings)
    footage = read_footage(Path(source)) if is_file else _footage_of(source, bgr)
    if given := given_lens(lens, lambda: footage.size):
        return given.fitted(footage)
    return choose_lens(settings.lens, footage, settings.profiles)


def _footage_of(source: Any, bgr: bool) -> Footage:
    is_one = not isinstance(source, Iterable) or getattr(source, "ndim", 4) != 4
    frames = islice([source] if is_one else source, _MOST_FRAMES)
    head, _ = peek((given_frame(frame, 0, bgr) for frame in frames), inf)
    pictures = [frame.picture for frame in head]
    if len({picture.size for picture in pictures}) != 1:
        raise MediaError("a lens is found from one or more frames of one size")
    return Footage(pictures[0].size, orientation=head[0].orientation or Orientation(), sample=lambda: [pictures])
