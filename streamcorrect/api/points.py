"""Maps points and boxes between source and output. A frame reaches half a pixel past its outer pixel centres."""

from collections.abc import Callable

import numpy as np

from streamcorrect.arrays import Array, Mesh, Size
from streamcorrect.geometry.mesh import border_of, locate, nodes_of, sample, to_pixels, to_units, unit_grid

Carry = Callable[[Array], Array]  # maps pixels (..., 2) of one frame to the other's, or to NaN if out of view

_SIDE_POINTS = 65  # enough to follow a box's side to 0.1 pixel when it bulges by 400
_ROUNDING = 1e-3  # pixels


def source_points(points: Array, mesh: Mesh, source_size: Size, size: Size) -> Array:
    extended, reach = _extended(mesh)
    found = sample(extended, to_units(np.nan_to_num(points), size) / reach)
    return np.where(_is_within(points, size) & _is_within(found, source_size), found, np.nan)


def output_points(points: Array, mesh: Mesh, source_size: Size, size: Size) -> Array:
    extended, reach = _extended(mesh)
    is_filmed = _is_within(points, source_size)
    found = to_pixels(locate(extended, np.where(is_filmed, points, 0)) * reach, size)
    return np.where(is_filmed & _is_within(found, size), found, np.nan)


def carried_boxes(boxes: Array, size: Size, other_size: Size, forth: Carry, back: Carry) -> Array:
    """Return the bounding box of what the other frame shows of each box (n, 4). That region is bounded by the box's
    curved sides and, where it is cut off, by the other frame's edge."""
    lows = np.maximum(boxes[:, None, :2], -0.5)  # (n, 1, 2)
    highs = np.minimum(boxes[:, None, 2:], np.subtract(size, 0.5))
    shares = (border_of(unit_grid((_SIDE_POINTS, _SIDE_POINTS))) + 1) / 2
    outlines = forth(lows + shares * (highs - lows))  # (n, points, 2)
    edge = _edge_of(other_size)
    edge_here = back(edge)

    carried = np.full(boxes.shape, np.nan)
    for index in np.flatnonzero((lows <= highs).all(axis=(1, 2))):
        is_enclosed = ((edge_here >= lows[index]) & (edge_here <= highs[index])).all(axis=-1)
        bounds = np.concatenate([outlines[index], edge[is_enclosed]])
        carried[index] = *np.fmin.reduce(bounds), *np.fmax.reduce(bounds)
    return carried


def _extended(mesh: Mesh) -> tuple[Mesh, Array]:
    """Return the mesh with one more cell on every side, to cover the outer half pixel, and its extent in units."""
    extended = np.pad(mesh.astype(float), ((1, 1), (1, 1), (0, 0)), "reflect", reflect_type="odd")
    return extended, np.add(nodes_of(mesh), 1) / np.subtract(nodes_of(mesh), 1)


def _is_within(points: Array, size: Size) -> Array:
    from_centre = np.abs(points - np.subtract(size, 1) / 2)
    is_inside: Array = from_centre <= np.divide(size, 2) + _ROUNDING
    return is_inside[..., :1] & is_inside[..., 1:]


def _edge_of(size: Size) -> Array:
    """Return points along the frame's edge, one at each outer corner of its border pixels."""
    xs, ys = (np.arange(side + 1) - 0.5 for side in size)
    sides = (np.meshgrid(xs, ys[[0, -1]]), np.meshgrid(xs[[0, -1]], ys))
    return np.concatenate([np.stack(side, axis=-1).reshape(-1, 2) for side in sides])
