"""The lens of a file, or of frames in memory."""

from collections.abc import Iterable
from itertools import islice
from math import inf
from os import PathLike
from pathlib import Path
from typing import Any

from streamcorrect.analysis.lenses import shot_by_shot
from streamcorrect.api.frames import given_frame
from streamcorrect.errors import MediaError
from streamcorrect.jobs.sources import read_footage
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.lens.given import AnyLens, given_lens, lens_setting
from streamcorrect.media.frames import peek
from streamcorrect.media.orientation import Orientation
from streamcorrect.pipeline.driver import fitted_lens
from streamcorrect.settings import Settings

_MOST_FRAMES = 120


def find_lens(
    source: Any, lens: AnyLens = "auto", profiles: str | PathLike[str] | None = None, *, bgr: bool = False
) -> LensChoice:
    """The lens that `correct` would use, and why.

    `source` is a file, any frame that a `Corrector` takes, or consecutive frames in a list, batch or iterator.
    """
    settings = Settings.of(profiles=profiles, **lens_setting(lens))
    footage = read_footage(Path(source)) if isinstance(source, str | PathLike) else _footage_of(source, bgr)
    if given := given_lens(lens, lambda: footage.size):
        return fitted_lens(given, footage)
    return shot_by_shot(settings.lens, footage, settings.profiles)


def _footage_of(source: Any, bgr: bool) -> Footage:
    is_one = not isinstance(source, Iterable) or getattr(source, "ndim", 4) != 4
    frames = islice([source] if is_one else source, _MOST_FRAMES)
    head, _ = peek((given_frame(frame, 0, bgr) for frame in frames), inf)
    pictures = [frame.picture for frame in head]
    if len({picture.size for picture in pictures}) != 1:
        raise MediaError("a lens is found from one or more frames of one size")
    return Footage(pictures[0].size, orientation=head[0].orientation or Orientation(), sample=lambda: [pictures])
