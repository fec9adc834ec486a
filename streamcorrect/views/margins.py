"""How far inside a lens's picture a ray falls."""

import numpy as np

from streamcorrect.arrays import Array, Rays
from streamcorrect.lens.model import Lens, frame_centre


def margins(lens: Lens, rays: Rays) -> Array:
    """Pixels (..., 2) to spare across and down, within any bars and rim. They are negative outside."""
    middle = np.array(frame_centre(lens.size))
    to_edges = middle - lens.bars - np.abs(lens.pixels(rays) - middle)
    angles = np.arctan2(np.hypot(rays[..., :1], rays[..., 1:2]), rays[..., 2:])
    return np.minimum(to_edges, (lens.widest_angle - angles) * min(lens.focal))
