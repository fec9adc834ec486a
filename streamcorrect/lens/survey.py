"""Small grey copies of sampled frames, for everything that reads a lens from the pictures."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from streamcorrect.arrays import Array, Size
from streamcorrect.lens.borders import Circle, find_circle
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.model import Lens
from streamcorrect.lens.projections import Projection

_DIAGONAL = 1100  # pixels; a 960×540 frame
_RIM_MARGIN = 0.97  # the last of a fisheye's circle is dark and soft


@dataclass(frozen=True)
class Survey:
    size: Size  # with square pixels
    runs: list[list[Array]]

    @classmethod
    def of(cls, footage: Footage, run_length: int) -> "Survey":
        extent = np.array([footage.size[0] * footage.pixel_aspect, footage.size[1]])
        width, height = (extent * min(1, _DIAGONAL / np.hypot(*extent) * 1.002)).round().clip(2).astype(int).tolist()
        runs = footage.sample() if footage.sample else ()
        greys = ([p.grey((width, height)) for _, p in zip(range(run_length), run, strict=False)] for run in runs)
        return cls((width, height), [run for run in greys if run])

    @cached_property
    def brightest(self) -> Array:
        return np.max([run[0] for run in self.runs] or [np.zeros(self.size[::-1], np.uint8)], axis=0)

    @cached_property
    def circle(self) -> Circle | None:
        return find_circle(self.brightest)

    def circular_lens(self, circle: Circle, projection: Projection, degrees: float) -> Lens:
        """The lens that sees `degrees` across the circle."""
        focal = circle.radius / float(projection.radius(np.radians(degrees) / 2))
        return self.with_rim(Lens(self.size, (focal, focal), circle.centre, projection), circle)

    @staticmethod
    def with_rim(lens: Lens, circle: Circle) -> Lens:
        clear = _RIM_MARGIN * circle.radius - np.hypot(*np.subtract(lens.centre, circle.centre))
        return replace(lens, rim=float(lens.projection.angle(clear / lens.focal[1])))
