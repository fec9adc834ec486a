"""Collects a file's meshes, without its pixels. Other programs show footage upright, so these are upright too."""

import logging
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from math import inf
from pathlib import Path

import numpy as np

from streamcorrect.arrays import Array, Mesh, Size
from streamcorrect.errors import SettingsError
from streamcorrect.geometry.mesh import to_pixels, to_units
from streamcorrect.jobs.chapters import chapters_of
from streamcorrect.jobs.job import Job
from streamcorrect.jobs.planning import planned_clip
from streamcorrect.jobs.sources import still_footage
from streamcorrect.lens.footage import ROUNDING
from streamcorrect.media.decode.reader import open_clip
from streamcorrect.media.photos.stills import is_still, read_still
from streamcorrect.media.picture import from_array
from streamcorrect.pipeline.passes import Progress
from streamcorrect.pipeline.pictures import PicturePlanner, picture_planner
from streamcorrect.plan.layout import Layout
from streamcorrect.plan.planner import Planner
from streamcorrect.plan.shots import Shot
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


def still_warp(planner: Planner, pixels: Array) -> Warps:
    if planner.settings.stabilises:
        raise SettingsError("--stabilise needs a clip, and --stmap or --remap")
    plan = PicturePlanner(planner)(from_array(pixels))
    _tell(plan.notes)
    return Warps(plan.layout, plan.mesh(0)[None], [0])


@contextmanager
def planned_warps(
    source: Path, settings: Settings, progress: Progress, fixed: bool = False, analysis: Path | None = None
) -> Iterator[Warps]:
    """Yield the mesh of every frame of a file. With `fixed`, the first frame's mesh stands for all."""
    if fixed and (settings.stabilises or settings.follows):
        raise SettingsError(
            "an OBS filter has one fixed warp, so it cannot stabilise or follow; use streamcorrect live"
        )
    if fixed and settings.changes_with_time:
        raise SettingsError("an OBS filter has one fixed warp, so it cannot take ranges or keys")
    if is_still(source):
        still = read_still(source)
        yield still_warp(picture_planner(still_footage(still), settings), still.pixels)
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        times, saved = list[int](), Path(scratch) / "warp.npy"
        job = Job(source, saved, settings, chapters=chapters_of(source), analysis=analysis)
        with (
            open_clip(source, settings.start, settings.end, fps=settings.fps) as clip,
            planned_clip(clip, job) as planned,
            recording(saved) as recorder,
        ):
            _tell(planned.notes)
            begins = _first_corrected(planned.shots) if fixed else -inf
            for frame, mesh in planned.frames:
                clip.packets.clear()
                if frame.time + float(clip.skipped) + ROUNDING < begins:
                    continue
                recorder.add(mesh)
                times.append(round(frame.time / clip.time_base))
                progress(len(times), clip.expected_frames)
                if fixed or (planned.plan and planned.plan.is_fixed):
                    break
        yield Warps(planned.planner.layout, np.load(saved, "r"), times, clip.time_base)


def _first_corrected(shots: list[Shot]) -> float:
    """Return a time in the first shot that is corrected, past any dissolve. An edit may open with a title."""
    shot = next((shot for shot in shots if shot.done), None)
    return -inf if not shot or shot is shots[0] else min(shot.start + 1, (shot.start + shot.end) / 2)


def _tell(notes: Iterable[str]) -> None:
    for note in notes:
        log.warning("%s", note)
