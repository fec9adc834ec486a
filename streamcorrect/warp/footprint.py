"""How every resampler avoids aliasing where the warp shrinks the picture.

Bicubic alone is enough up to some shrinking. Beyond it a pixel averages several samples across its footprint, and
their spread fades in so that no seam shows.
"""

import numpy as np

from streamcorrect.arrays import Array

ALIAS_FREE_SHRINK = 1.35
FULL_SPREAD_SHRINK = 2.0
MOST_TAPS = 8


def taps_needed(mesh: Array, node_x: Array, node_y: Array) -> int:
    """The most samples that any pixel takes along one side."""
    per_pixel = (np.ptp(nodes) / max(len(nodes) - 1, 1) for nodes in (node_y, node_x))
    steps = (np.diff(mesh, axis=axis) * scale for axis, scale in enumerate(per_pixel))
    shrink = max(np.sqrt(np.nan_to_num(step[..., 0] ** 2 + step[..., 1] ** 2).max()) for step in steps)
    return int(np.clip(np.ceil(shrink / ALIAS_FREE_SHRINK), 1, MOST_TAPS))
