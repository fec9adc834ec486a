"""The fused resampler: the mesh is interpolated in the loop, so no full-size map is ever built."""

import numpy as np
from numba import njit

from streamcorrect.arrays import Array
from streamcorrect.warp.footprint import ALIAS_FREE_SHRINK, FULL_SPREAD_SHRINK, MOST_TAPS
from streamcorrect.warp.simd import LANES, add_cubic_lanes, copy_to_row

_ZERO, _HALF = np.float32(0), np.float32(0.5)

# Without Numba's runtime the loops count no references; the price is that scratch space comes from Python.
_compiled = njit(nogil=True, cache=True, fastmath={"contract"}, error_model="numpy", _nrt=False)


def warp_rows(
    source: Array,
    target: Array,
    mesh: Array,
    node_x: Array,
    node_y: Array,
    rows: tuple[int, int],
    black: int,
    peak: int,
) -> None:
    """Fill a range of `target`'s rows.

    `mesh` (rows, cols, 2) holds positions in `source`. `node_x` and `node_y` give each column and row of the target as
    a fractional index into the mesh.
    """
    groups = -(-target.shape[1] // LANES)
    floats, shrinks = np.empty((9, groups * LANES), np.float32), np.empty((groups, 2), np.float32)
    scratch = (floats, shrinks, np.empty(target.shape[1], target.dtype))
    _warp_rows(source, target, mesh, node_x, node_y, rows, black, peak, scratch)


@_compiled
def _warp_rows(
    source: Array,
    target: Array,
    mesh: Array,
    node_x: Array,
    node_y: Array,
    rows: tuple[int, int],
    black: int,
    peak: int,
    scratch: tuple[Array, Array, Array],
) -> None:
    band, shrinks, codes = scratch
    xs, ys, totals = band[6], band[7], band[8]
    width, padded = len(codes), len(xs)
    nodes_per_row = np.float32(node_y[1] - node_y[0]) if len(node_y) > 1 else _ZERO
    top_x, top_y, drop_x, drop_y = band[0], band[1], band[2], band[3]
    current, limit = -1, np.float32(peak)
    for row in range(rows[0], rows[1]):
        cell = min(max(int(node_y[row]), 0), mesh.shape[0] - 2)
        if cell != current:
            _fill_band(mesh[cell], mesh[cell + 1], node_x, nodes_per_row, band, shrinks)
            current = cell
        down = np.float32(node_y[row] - cell)
        for x in range(padded):
            xs[x] = top_x[x] + down * drop_x[x]
        for x in range(padded):
            ys[x] = top_y[x] + down * drop_y[x]
        for x in range(padded):
            totals[x] = _ZERO
        for group in range(padded // LANES):
            start = group * LANES
            along, across = shrinks[group, 0], shrinks[group, 1]
            if along > ALIAS_FREE_SHRINK or across > ALIAS_FREE_SHRINK:
                _add_footprints(source, xs, ys, totals, start, band, along, across, nodes_per_row, black, peak)
            elif not add_cubic_lanes(source, peak, xs, ys, totals, start):
                _add_at_edge(source, xs, ys, totals, start, black)
        for x in range(width):
            value = totals[x] + _HALF
            value = value if value > _ZERO else _ZERO
            codes[x] = np.int32(value if value < limit else limit)
        copy_to_row(target, row, codes)


@_compiled
def _fill_band(upper: Array, lower: Array, node_x: Array, nodes_per_row: float, band: Array, shrinks: Array) -> None:
    """For each column between two rows of nodes: the position on the upper row, the drop to the lower, and the step
    to the next column. For each group of columns: how much the picture shrinks along and across the row."""
    width = len(node_x)
    nodes_per_column = np.float32(node_x[1] - node_x[0]) if width > 1 else _ZERO
    x, last = np.uint64(0), len(upper) - 2
    for cell in range(last + 1):
        top_x, top_y = upper[cell, 0], upper[cell, 1]
        drop_x, drop_y = lower[cell, 0] - top_x, lower[cell, 1] - top_y
        rise_x, rise_y = upper[cell + 1, 0] - top_x, upper[cell + 1, 1] - top_y
        twist_x, twist_y = (
            lower[cell + 1, 0] - upper[cell + 1, 0] - drop_x,
            lower[cell + 1, 1] - upper[cell + 1, 1] - drop_y,
        )
        first, end = np.float32(cell), np.float32(np.inf if cell == last else cell + 1)
        while x < np.uint64(width) and node_x[x] < end:
            share = node_x[x] - first
            band[0, x], band[1, x] = top_x + share * rise_x, top_y + share * rise_y
            band[2, x], band[3, x] = drop_x + share * twist_x, drop_y + share * twist_y
            band[4, x], band[5, x] = rise_x * nodes_per_column, rise_y * nodes_per_column
            x += np.uint64(1)
    for line in range(6):
        for padding in range(width, band.shape[1]):
            band[line, padding] = band[line, width - 1]
    for group in range(len(shrinks)):
        at = group * LANES + LANES // 2
        shrinks[group, 0] = np.sqrt(band[4, at] * band[4, at] + band[5, at] * band[5, at])
        shrinks[group, 1] = np.sqrt(band[2, at] * band[2, at] + band[3, at] * band[3, at]) * nodes_per_row


@_compiled
def _spread(shrink: float) -> tuple[int, float]:
    """How many samples cover a footprint, and the distance between them in output pixels."""
    if not ALIAS_FREE_SHRINK < shrink < 1e6:
        return 1, 0.0
    count = min(int(np.ceil(shrink / ALIAS_FREE_SHRINK)), MOST_TAPS)
    return count, np.sqrt(min((shrink - ALIAS_FREE_SHRINK) / (FULL_SPREAD_SHRINK - ALIAS_FREE_SHRINK), 1)) / count


@_compiled
def _add_footprints(
    source: Array,
    xs: Array,
    ys: Array,
    totals: Array,
    start: int,
    band: Array,
    along: float,
    across: float,
    nodes_per_row: float,
    black: int,
    peak: int,
) -> None:
    (columns, column_gap), (rows, row_gap) = _spread(along), _spread(across)
    right, down = _ZERO, _ZERO
    for j in range(rows):
        for i in range(columns):
            next_right = np.float32((i - (columns - 1) / 2) * column_gap)
            next_down = np.float32((j - (rows - 1) / 2) * row_gap * nodes_per_row)
            for x in range(start, start + LANES):
                xs[x] += (next_right - right) * band[4, x] + (next_down - down) * band[2, x]
                ys[x] += (next_right - right) * band[5, x] + (next_down - down) * band[3, x]
            right, down = next_right, next_down
            if not add_cubic_lanes(source, peak, xs, ys, totals, start):
                _add_at_edge(source, xs, ys, totals, start, black, max(along, across) / 2)
    for x in range(start, start + LANES):
        totals[x] /= np.float32(rows * columns)


@_compiled
def _add_at_edge(source: Array, xs: Array, ys: Array, totals: Array, start: int, black: int, slack: float = 0) -> None:
    """The slow way, for where the border's samples must be repeated or there is no picture."""
    height, width = source.shape
    margin = 1 + min(slack, 64)
    for lane in range(start, start + LANES):
        x, y = xs[lane], ys[lane]
        if not (-margin < x < width - 1 + margin and -margin < y < height - 1 + margin):
            totals[lane] += black
            continue
        column, row = int(np.floor(x)), int(np.floor(y))
        across, down = _catmull_rom(x - column), _catmull_rom(y - row)
        total = 0.0
        for j in range(4):
            line = min(max(row + j - 1, 0), height - 1)
            for i in range(4):
                total += down[j] * across[i] * source[line, min(max(column + i - 1, 0), width - 1)]
        totals[lane] += total


@_compiled
def _catmull_rom(t: float) -> tuple[float, float, float, float]:
    return ((1 - t / 2) * t - 0.5) * t, (1.5 * t - 2.5) * t * t + 1, ((2 - 1.5 * t) * t + 0.5) * t, (t - 1) / 2 * t * t
