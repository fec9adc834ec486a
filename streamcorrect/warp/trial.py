"""The test picture on which a GPU's resampler must match the CPU's."""

from functools import cache
from typing import NamedTuple

import numpy as np

from streamcorrect.arrays import Array, Mesh, Size
from streamcorrect.geometry.mesh import to_pixels, unit_grid
from streamcorrect.media.picture import Picture, blank_picture, from_array, to_array
from streamcorrect.warp.resample import resample


class WarpTrial(NamedTuple):
    source: Picture  # one plane of 8 bits
    mesh: Mesh
    size: Size
    expected: Array

    def is_matched_by(self, result: Array) -> bool:
        return bool(np.abs(result.astype(float) - self.expected).max() <= 1)


@cache
def warp_trial() -> WarpTrial:
    """Noise, through a mesh that enlarges its middle, shrinks its sides and reaches past its corners."""
    source, size = from_array(np.random.default_rng(0).integers(256, size=(90, 160), dtype=np.uint8)), (150, 84)
    grid = unit_grid((17, 10))
    mesh = to_pixels(grid * (0.7 + 0.25 * (grid**2).sum(axis=-1, keepdims=True)), source.size)
    resample(source, expected := blank_picture(source, size), mesh, 1)
    return WarpTrial(source, mesh, size, to_array(expected))
