"""What the student's heads read from a frame, and its meaning in the camera's own axes."""

import numpy as np

from streamcorrect.arrays import Array, Size
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.model import Lens, frame_centre
from streamcorrect.media.picture import Picture
from streamcorrect.networks.shape import PeopleShape
from streamcorrect.networks.student import Cues
from streamcorrect.warp.thumbnail import frame_thumbnailer


def stem_thumbnail(picture: Picture, footage: Footage) -> Array:
    """The whole frame, upright, at the size that the shipped stem reads."""
    return frame_thumbnailer(PeopleShape().input_size(footage.upright_aspect), picture.size, footage.orientation)(
        picture
    )


def learned_down(cues: Cues, upright_lens: Lens) -> tuple[Array, float]:
    """Down as a unit ray in the upright camera's axes (x right, y down, z forward), and its spread in radians.

    On held-out frames, the angle from true down is within the spread 68% of the time. Graphics have no down, and get
    a spread of π.
    """
    rows, cols = cues.down_confidence.shape
    axes = patch_axes(upright_lens, (cols, rows))
    from_middle = np.abs(cell_centres(upright_lens.size, (cols, rows)) - frame_centre(upright_lens.size))
    is_inside_bars = (from_middle < np.divide(upright_lens.size, 2) - upright_lens.bars).all(axis=-1)
    is_seen = is_inside_bars & (axes[..., 2, 2] > np.cos(min(upright_lens.rim, np.pi)))
    weights = np.square(cues.down_confidence[is_seen], dtype=float)
    total = weights @ np.einsum("nij,nj->ni", axes[is_seen], cues.down[is_seen])
    if cues.is_graphics or not total.any():
        return np.array([0.0, 1.0, 0.0]), np.pi
    return total / np.linalg.norm(total), min(float(weights.mean() ** -0.5), np.pi)


def cell_centres(size: Size, cells: Size) -> Array:
    """The pixels (rows, cols, 2) at the middles of a frame's cells."""
    x, y = ((np.arange(count) + 0.5) * side / count - 0.5 for side, count in zip(size, cells, strict=True))
    return np.stack(np.meshgrid(x, y), axis=-1)


def patch_axes(lens: Lens, patches: Size) -> Array:
    """Rotations (rows, cols, 3, 3) from each patch's own axes to the camera's.

    A patch's axes are the camera's, turned the shortest way to look along the patch's ray.
    """
    x, y, z = np.moveaxis(lens.rays(cell_centres(lens.size, patches)), -1, 0)
    k = 1 / np.maximum(1 + z, 1e-6)
    rows = [[1 - k * x * x, -k * x * y, x], [-k * x * y, 1 - k * y * y, y], [-x, -y, z]]
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))
