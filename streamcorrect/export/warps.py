"""A file's meshes, without its pixels. Other programs show footage upright, so these are upright too."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np

from streamcorrect.arrays import Array, Mesh, Size
from streamcorrect.errors import SettingsError
from streamcorrect.geometry.mesh import to_pixels, to_units
from streamcorrect.jobs.chapters import chapters_of
from streamcorrect.jobs.planning import planned_clip, still_driver
from streamcorrect.jobs.report import Progress
from streamcorrect.jobs.sources import still_footage
from streamcorrect.media.decode.reader import open_clip
from streamcorrect.media.photos.stills import is_still, read_still
from streamcorrect.media.picture import from_array
from streamcorrect.pipeline.driver import Driver
from streamcorrect.plan.layout import Layout
from streamcorrect.settings import Settings
from streamcorrect.warp.saved import recording

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Warps:
    layout: Layout
    stored: Array  # (frames, rows, cols, 2); one frame if the warp is fixed
    times: list[int]
    time_base: Fraction = Fraction(1)

    @property
    def source(self) -> Size:
        return self.layout.footage.orientation.pair(self.layout.footage.size)

    @property
    def size(self) -> Size:
        return self.layout.footage.orientation.pair(self.layout.size)

    def upright(self, mesh: Mesh) -> Mesh:
        footage = self.layout.footage
        return to_pixels(footage.orientation.upright_flow(to_units(mesh, footage.size)), self.source)

    def __iter__(self) -> Iterator[Array]:
        return map(self.upright, self.stored)


def still_warp(driver: Driver, pixels: Array) -> Warps:
    if driver.settings.stabilise != "off":
        raise SettingsError("--stabilise needs a clip, and --stmap or --remap")
    mesh = driver.still(from_array(pixels)).mesh
    _tell(driver)
    return Warps(driver.layout, mesh[None], [0])


@contextmanager
def planned_warps(source: Path, settings: Settings, progress: Progress, fixed: bool = False) -> Iterator[Warps]:
    """With `fixed`, the first frame's warp stands for all."""
    if fixed and (settings.stabilise != "off" or settings.follow):
        raise SettingsError(
            "an OBS filter has one fixed warp, so it cannot stabilise or follow; use streamcorrect live"
        )
    if is_still(source):
        still = read_still(source)
        yield still_warp(still_driver(still_footage(still), settings), still.pixels)
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        times, saved = list[int](), Path(scratch) / "warp.npy"
        with (
            open_clip(source, settings.start, settings.end) as clip,
            planned_clip(clip, settings, chapters=chapters_of(source)) as (driver, planned),
            recording(saved) as recorder,
        ):
            _tell(driver)
            for frame, mesh in planned:
                clip.packets.clear()
                recorder.add(mesh)
                times.append(round(frame.time / clip.time_base))
                progress(len(times), clip.expected_frames)
                if fixed or not (driver.looks_at_frames or driver.lens.changes):
                    break
        yield Warps(driver.layout, np.load(saved, "r"), times, clip.time_base)


def _tell(driver: Driver) -> None:
    for note in driver.notes:
        log.warning("%s", note)
