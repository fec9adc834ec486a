"""A file's meshes, without its pixels. Other programs show footage upright, so these are upright too."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np

from streamcorrect.arrays import Array, Size, on_host
from streamcorrect.corrector import Corrector
from streamcorrect.framing.layout import Layout
from streamcorrect.jobs.report import Progress
from streamcorrect.jobs.sources import clip_footage, settled_lens, still_footage
from streamcorrect.lens.footage import LensChoice
from streamcorrect.media.reader import open_clip
from streamcorrect.media.stills import is_still, read_still
from streamcorrect.settings import Settings
from streamcorrect.warp.mesh import to_pixels, to_units
from streamcorrect.warp.saved import recording


@dataclass(frozen=True)
class Warps:
    layout: Layout
    lens: LensChoice
    stored: Array  # (frames, rows, cols, 2); one frame if the warp is fixed
    times: list[int]
    time_base: Fraction = Fraction(1)

    @property
    def source(self) -> Size:
        return self.layout.footage.orientation.pair(self.layout.footage.size)

    @property
    def size(self) -> Size:
        return self.layout.footage.orientation.pair(self.layout.size)

    def upright(self, mesh: Array) -> Array:
        footage = self.layout.footage
        return to_pixels(footage.orientation.upright_flow(to_units(mesh, footage.size)), self.source)

    def __iter__(self) -> Iterator[Array]:
        return map(self.upright, self.stored)


def first_warp(corrector: Corrector, frame: Array) -> Warps:
    corrector(frame)
    assert corrector.mesh is not None
    return Warps(corrector.layout, settled_lens(corrector)[0], corrector.mesh[None], [0])


@contextmanager
def planned_warps(source: Path, settings: Settings, progress: Progress, fixed: bool = False) -> Iterator[Warps]:
    """With `fixed`, the first frame's warp stands for all."""
    if is_still(source):
        still = read_still(source)
        yield first_warp(Corrector(still_footage(still), settings), still.pixels)
        return
    fixed = fixed or (settings.people == "off" and settings.frame != "rectangle")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        times, saved = list[int](), Path(scratch) / "warp.npy"
        with open_clip(source, settings.start, settings.end) as clip, recording(saved) as recorder:
            corrector = Corrector(clip_footage(clip), settings)
            for held, mesh in corrector.plan(clip.frames()):
                clip.packets.clear()
                recorder.add(on_host(mesh))
                times.append(round(held.time / clip.time_base))
                progress(len(times), clip.expected_frames)
                if fixed:
                    break
        yield Warps(corrector.layout, settled_lens(corrector)[0], np.load(saved, "r"), times, clip.time_base)
