"""Meshes and flows.

A mesh (rows, cols, 2) holds the source x, y shown at nodes spread evenly from the output's first pixel centre to its
last. A flow has the same layout and holds displacements in view units, in which the picture spans -1 to 1 each way.
"""

from functools import lru_cache

import numpy as np

from streamcorrect.arrays import Array, Size

LEAST_AREA = 0.1  # the share of its area that a flow must leave each cell
_INVERSION_ROUNDS = 12


def unit_grid(nodes: Size) -> Array:
    """Evenly spaced points (rows, cols, 2) in view units."""
    grid = np.empty((nodes[1], nodes[0], 2))
    grid[..., 0], grid[..., 1] = np.linspace(-1, 1, nodes[0]), np.linspace(-1, 1, nodes[1])[:, None]
    return grid


def to_pixels(units: Array, size: Size) -> Array:
    return (units + 1) * (np.subtract(size, 1) / 2)


def to_units(pixels: Array, size: Size) -> Array:
    return pixels / (np.subtract(size, 1) / 2) - 1


def nodes_of(field: Array) -> Size:
    return field.shape[1], field.shape[0]


def nodes_for(aspect: float, count: int) -> Size:
    """About `count` nodes with square cells, for a picture `aspect` times as wide as it is high."""
    return max(4, round((count * aspect) ** 0.5)), max(4, round((count / aspect) ** 0.5))


@lru_cache(maxsize=32)
def spline_weights(known: int, wanted: int) -> Array:
    """The natural cubic spline as a matrix. SciPy's takes longer to import than a short clip takes to correct."""
    values, curvatures = np.eye(known), np.zeros((known, known))
    coupling = 4 * np.eye(known - 2) + np.eye(known - 2, k=1) + np.eye(known - 2, k=-1)
    curvatures[1:-1] = np.linalg.solve(coupling, np.diff(values, 2, axis=0))
    where = np.linspace(0, known - 1, wanted)
    cell = np.minimum(where.astype(int), known - 2)
    ends = ((cell, (cell + 1 - where)[:, None]), (cell + 1, (where - cell)[:, None]))
    return np.sum([share * values[node] + (share**3 - share) * curvatures[node] for node, share in ends], axis=0)


def regrid(field: Array, nodes: Size) -> Array:
    """The same field on another grid, by cubic splines."""
    down, across = spline_weights(field.shape[0], nodes[1]), spline_weights(field.shape[1], nodes[0])
    return np.stack([down @ np.ascontiguousarray(field[..., axis]) @ across.T for axis in range(2)], axis=-1)


def sample(field: Array, units: Array) -> Array:
    """Bilinear values of a field (rows, cols, channels) at points (..., 2) in view units."""
    rows, cols = field.shape[:2]
    x, y = ((units[..., axis].clip(-1, 1) + 1) * ((count - 1) / 2) for axis, count in enumerate((cols, rows)))
    left, top = np.minimum(x.astype(np.intp), cols - 2), np.minimum(y.astype(np.intp), rows - 2)
    planes, corner = field.reshape(rows * cols, -1).T, top * cols + left
    a, b, c, d = (planes.take(corner + step, axis=1) for step in (0, 1, cols, cols + 1))
    upper = a + (x - left) * (b - a)
    return np.moveaxis(upper + (y - top) * (c + (x - left) * (d - c) - upper), 0, -1)


def eased(start: Array, end: Array, share: float) -> Array:
    """The mesh `share` of the way through a change that begins and ends gently."""
    return start + share * share * (3 - 2 * share) * (end - start)


def slide_along_edges(flow: Array) -> Array:
    """The flow with border nodes held to their edge, so that it maps the picture onto itself."""
    held = flow.copy()
    held[:, [0, -1], 0] = 0
    held[[0, -1], :, 1] = 0
    return held


def invert(flow: Array) -> Array:
    """The flow that undoes a fold-free one, by Newton's method."""
    targets = unit_grid(nodes_of(flow))
    along_y, along_x = np.gradient(targets + flow, targets[:, 0, 1], targets[0, :, 0], axis=(0, 1))
    table = np.concatenate([flow, along_x, along_y], axis=-1)
    points = targets
    for _ in range(_INVERSION_ROUNDS):
        du, dv, ux, vx, uy, vy = np.moveaxis(sample(table, points), -1, 0)
        miss_x, miss_y = targets[..., 0] - points[..., 0] - du, targets[..., 1] - points[..., 1] - dv
        step = np.stack([vy * miss_x - uy * miss_y, ux * miss_y - vx * miss_x], axis=-1)
        step /= np.maximum(ux * vy - uy * vx, 0.2)[..., None]
        if np.abs(step).max() < 2e-5:
            break
        points = (points + step.clip(-0.1, 0.1)).clip(-1, 1)
    return slide_along_edges(points - targets)


def corner_areas(mesh: Array) -> Array:
    """The signed area spanned at each corner of each cell; all are positive in a mesh without folds."""
    along, down = np.diff(mesh, axis=1), np.diff(mesh, axis=0)
    return np.stack(
        [
            across[..., 0] * side[..., 1] - across[..., 1] * side[..., 0]
            for across in (along[:-1], along[1:])
            for side in (down[:, :-1], down[:, 1:])
        ]
    )


def unfolded(flow: Array, least_area: float = LEAST_AREA) -> Array:
    """As much of the flow as leaves every cell `least_area` of its area, whatever produced it."""
    flow = slide_along_edges(flow)
    # Where no derivative passes s, a corner keeps (1 - s)² - s² of its area. Most flows are settled by that alone.
    if all(np.abs(np.diff(flow, axis=axis)).max() * (flow.shape[axis] - 1) <= 1 - least_area for axis in range(2)):
        return flow
    flow = np.nan_to_num(flow, nan=0, posinf=0, neginf=0)
    grid = unit_grid(nodes_of(flow))
    floor = least_area * 4 / ((flow.shape[0] - 1) * (flow.shape[1] - 1))
    if corner_areas(grid + flow).min() >= floor:
        return flow
    safe, unsafe = 0.0, 1.0
    for _ in range(12):
        share = (safe + unsafe) / 2
        safe, unsafe = (share, unsafe) if corner_areas(grid + share * flow).min() >= floor else (safe, share)
    return safe * flow
