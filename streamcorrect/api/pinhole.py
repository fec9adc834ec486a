"""The camera matrix of an output that is a perspective view."""

import cv2
import numpy as np

from streamcorrect.arrays import Array, Mesh, Size
from streamcorrect.geometry.mesh import nodes_of, to_pixels, unit_grid
from streamcorrect.lens.model import Lens

_TOLERANCE = 0.1  # pixels
_FEWEST_NODES = 9


def camera_matrix(mesh: Mesh, lens: Lens, size: Size) -> Array | None:
    """Return the output's 3x3 camera matrix, or None if the output is not a perspective view.

    The matrix is fitted to the mesh, so it is right however the view was aimed, levelled or cropped.
    """
    is_shown = ((mesh > 0) & (mesh < np.subtract(lens.size, 1))).all(axis=-1)  # nodes on the edge may be clamped
    rays, units = lens.rays(mesh[is_shown]), unit_grid(nodes_of(mesh))[is_shown]
    is_sound = rays[:, 2] > np.cos(lens.widest_angle)
    rays, units = rays[is_sound], units[is_sound]
    if len(rays) < _FEWEST_NODES:
        return None
    projection = _projection(rays, units)
    projected = rays @ projection.T
    misses = to_pixels(projected[:, :2] / projected[:, 2:], size) - to_pixels(units, size)
    if not np.abs(misses).max() <= _TOLERANCE:
        return None
    half_width, half_height = np.subtract(size, 1) / 2
    from_units = np.array([[half_width, 0, half_width], [0, half_height, half_height], [0, 0, 1]])
    upper = cv2.RQDecomp3x3(from_units @ projection)[1]
    upper *= np.sign(np.diag(upper))
    return (upper / upper[2, 2]).round(6) + 0.0  # adding zero removes negative zeros


def _projection(rays: Array, units: Array) -> Array:
    """Fit the 3x3 matrix that best projects `rays` to `units`, by the direct linear transform."""
    nothing = np.zeros_like(rays)
    equations = np.block([[rays, nothing, -units[:, :1] * rays], [nothing, rays, -units[:, 1:] * rays]])
    return np.linalg.svd(equations, full_matrices=False)[2][-1].reshape(3, 3)
