"""Meshes and flows, as `streamcorrect.arrays` defines them."""

from functools import lru_cache

import cv2
import numpy as np

from streamcorrect.arrays import Array, Size, Units

LEAST_AREA = 0.1  # the share of its area that a flow must leave each cell
_NEWTON_ROUNDS = 16
_LONGEST_STEP, _CLOSE_ENOUGH, _FOUND = 0.2, 2e-5, 2e-3  # in units

HD_DIAGONAL = float(np.hypot(1920, 1080))  # lengths are stated in pixels of a 1080p frame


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
    return np.stack([down @ np.ascontiguousarray(plane) @ across.T for plane in np.moveaxis(field, -1, 0)], axis=-1)


def zoomed_in(field: Array, share: float, nodes: Size) -> Array:
    """The middle `share` of a field's width and height, on a grid of its own. This is `sample`, an axis at a time."""
    planes = np.moveaxis(field, -1, 0)
    for axis, count in ((1, nodes[1]), (2, nodes[0])):
        last = planes.shape[axis] - 1
        where = (np.linspace(-share, share, count).clip(-1, 1) + 1) * (last / 2)
        lower = np.minimum(where.astype(np.intp), last - 1)
        before, after = planes.take(lower, axis), planes.take(lower + 1, axis)
        planes = before + (where - lower).reshape(-1, *[1] * (2 - axis)) * (after - before)
    return np.moveaxis(planes, 0, -1)


def sample(field: Array, units: Array) -> Array:
    """Bilinear values of a field (rows, cols, channels) at points (..., 2) in view units."""
    rows, cols = field.shape[:2]
    x, y = ((units[..., axis].clip(-1, 1) + 1) * ((count - 1) / 2) for axis, count in enumerate((cols, rows)))
    left, top = np.minimum(x.astype(np.intp), cols - 2), np.minimum(y.astype(np.intp), rows - 2)
    planes, corner = field.reshape(rows * cols, -1).T, top * cols + left
    a, b, c, d = (planes.take(corner + step, axis=1) for step in (0, 1, cols, cols + 1))
    upper = a + (x - left) * (b - a)
    return np.moveaxis(upper + (y - top) * (c + (x - left) * (d - c) - upper), 0, -1)


def mask_at(mask: Array, units: Units) -> Array:
    """A mask's values at points (rows, cols, 2); zero outside it."""
    where = (units + 1) / 2 * mask.shape[::-1] - 0.5
    values = cv2.remap(mask, where.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
    return values * (np.abs(units) < 1.01).all(axis=-1)


def eased(start: Array, end: Array, share: float) -> Array:
    """The field `share` of the way through a change that begins and ends gently."""
    return start + share * share * (3 - 2 * share) * (end - start)


def slide_along_edges(flow: Array) -> Array:
    """The flow with border nodes held to their edge, so that it maps the picture onto itself."""
    held = flow.copy()
    held[:, [0, -1], 0] = 0
    held[[0, -1], :, 1] = 0
    return held


def invert(flow: Array) -> Array:
    """The flow that undoes a fold-free one."""
    grid = unit_grid(nodes_of(flow))
    return slide_along_edges(_search(grid + flow, grid)[0] - grid)


def locate(field: Array, values: Array) -> Units:
    """Where a fold-free field (rows, cols, 2) takes each of these values (..., 2); NaN if nowhere."""
    low, high = field.min(axis=(0, 1)), field.max(axis=(0, 1))
    points, misses = _search(*((2 * x - low - high) / (high - low) for x in (field, values)))
    return np.where(misses[..., None] < _FOUND, points, np.nan)


def _search(field: Array, targets: Array) -> tuple[Units, Array]:
    """Newton's method, on a field that spans about -1 to 1. It gives the nearest points, and by how much they miss."""
    grid = unit_grid(nodes_of(field))
    along_y, along_x = np.gradient(field, grid[:, 0, 1], grid[0, :, 0], axis=(0, 1))
    table = np.concatenate([field, along_x, along_y], axis=-1)
    wanted = targets.reshape(-1, 2)
    points, moving = wanted.clip(-1, 1), np.arange(len(wanted))
    for _ in range(_NEWTON_ROUNDS):
        u, v, ux, vx, uy, vy = sample(table, points[moving]).T
        miss_x, miss_y = wanted[moving, 0] - u, wanted[moving, 1] - v
        step = np.stack([vy * miss_x - uy * miss_y, ux * miss_y - vx * miss_x], axis=-1)
        step /= np.maximum(ux * vy - uy * vx, 0.1)[:, None]
        before = points[moving]
        points[moving] = (before + step.clip(-_LONGEST_STEP, _LONGEST_STEP)).clip(-1, 1)
        if not len(moving := moving[np.abs(points[moving] - before).max(axis=-1, initial=0) > _CLOSE_ENOUGH]):
            break
    points = points.reshape(targets.shape)
    return points, np.abs(sample(field, points) - targets).max(axis=-1)


def border_of(field: Array) -> Array:
    """The outermost nodes, clockwise."""
    return np.concatenate([field[0], field[:, -1], field[-1, ::-1], field[::-1, 0]])


def outlined_area(outline: Array) -> float:
    x, y = outline.T
    return float(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2)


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
    """The largest share of the flow that leaves every cell `least_area` of its area."""
    flow = slide_along_edges(flow)
    # Where no derivative passes s, a corner keeps (1 - s)² - s² of its area. That settles most flows.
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
