"""Works out where each output pixel reads the source. NumPy arrays and PyTorch tensors share these steps."""

from typing import Any, Literal

import numpy as np

from streamcorrect.arrays import Mesh, Size
from streamcorrect.warp.footprint import ALIAS_FREE_SHRINK

Interpolation = Literal["nearest", "linear", "cubic"]


def nearest_pixels(x: Any, y: Any, size: Size) -> tuple[Any, Any]:
    """Return the row and column of the pixel nearest to each position, still as floats."""
    return y.round().clip(0, size[1] - 1), x.round().clip(0, size[0] - 1)


def is_blank(x: Any, y: Any, size: Size) -> Any:
    return (x < -0.5) | (x > size[0] - 0.5) | (y < -0.5) | (y > size[1] - 0.5)


def alias_free_size(mesh: Mesh, source_size: Size, size: Size) -> Size:
    """Return the size to average the source down to first, so that a warp that shrinks it overall does not alias."""

    def side(axis: int) -> int:
        cells = np.linalg.norm(np.diff(mesh, axis=1 - axis), axis=-1)
        shrink = float(np.median(cells)) * cells.shape[1 - axis] / (size[axis] - 1)
        return max(2, round(source_size[axis] / shrink)) if shrink > ALIAS_FREE_SHRINK else source_size[axis]

    return side(0), side(1)
