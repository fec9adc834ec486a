"""Small grey copies of sampled frames, for everything that reads a lens from the pictures."""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from streamcorrect.arrays import Array, Size
from streamcorrect.lens.borders import Circle, find_circle
from streamcorrect.lens.footage import Footage

_DIAGONAL = 1102  # pixels; a 960×540 frame


def sample_size(footage: Footage) -> Size:
    extent = np.array([footage.size[0] * footage.pixel_aspect, footage.size[1]])
    width, height = (extent * min(1, _DIAGONAL / np.hypot(*extent))).round().clip(2).astype(int).tolist()
    return width, height


@dataclass(frozen=True)
class Sample:
    size: Size  # with square pixels
    runs: list[list[Array]]
    sideways: bool = False  # stored turned by a quarter

    @classmethod
    def of(cls, footage: Footage, run_length: int | None = None) -> "Sample":
        width, height = sample_size(footage)
        runs = footage.sample() if footage.sample else ()
        greys = ([p.grey((width, height)) for p in islice(run, run_length)] for run in runs)
        return cls((width, height), [run for run in greys if run], footage.orientation.transpose)

    @cached_property
    def brightest(self) -> Array:
        frames = [frame for run in self.runs for frame in run[::8]]
        return np.max(frames or [np.zeros(self.size[::-1], np.uint8)], axis=0)

    @cached_property
    def circle(self) -> Circle | None:
        return find_circle(self.brightest)
