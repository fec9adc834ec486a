"""The resampler as one Triton kernel: the mesh is interpolated in it, so no full-size map is ever built."""

import triton
import triton.language as tl
from torch import Tensor

from streamcorrect.warp.footprint import ALIAS_FREE_SHRINK, FULL_SPREAD_SHRINK, MOST_TAPS

_ROWS, _COLUMNS = 8, 64  # of output pixels in a block
CONSTANTS = (MOST_TAPS, ALIAS_FREE_SHRINK, FULL_SPREAD_SHRINK, _ROWS, _COLUMNS)


def warp_plane(source: Tensor, mesh: Tensor, node_x: Tensor, node_y: Tensor, black: int, peak: int) -> Tensor:
    """As `portable.warp_plane`. Every tensor is contiguous."""
    target = source.new_empty(len(node_y), len(node_x))
    blocks = (triton.cdiv(len(node_x), _COLUMNS), triton.cdiv(len(node_y), _ROWS))
    shapes = (*source.shape, *target.shape, *mesh.shape[:2])
    _warp[blocks](source, target, mesh, node_x, node_y, *shapes, float(black), float(peak), *CONSTANTS)
    return target


@triton.jit
def _warp(
    source: tl.tensor,
    target: tl.tensor,
    mesh: tl.tensor,
    node_x: tl.tensor,
    node_y: tl.tensor,
    source_height: tl.int32,
    source_width: tl.int32,
    height: tl.int32,
    width: tl.int32,
    rows: tl.int32,
    cols: tl.int32,
    black: tl.float32,
    peak: tl.float32,
    taps: tl.constexpr,
    alias_free: tl.constexpr,
    full_spread: tl.constexpr,
    block_rows: tl.constexpr,
    block_columns: tl.constexpr,
) -> None:
    column = tl.program_id(0) * block_columns + tl.arange(0, block_columns)[None, :]
    row = tl.program_id(1) * block_rows + tl.arange(0, block_rows)[:, None]
    across, down = tl.load(node_x + tl.minimum(column, width - 1)), tl.load(node_y + tl.minimum(row, height - 1))
    left = tl.minimum(tl.maximum(across.to(tl.int32), 0), cols - 2)
    top = tl.minimum(tl.maximum(down.to(tl.int32), 0), rows - 2)
    per_column = tl.load(node_x + tl.minimum(1, width - 1)) - tl.load(node_x)
    per_row = tl.load(node_y + tl.minimum(1, height - 1)) - tl.load(node_y)
    corner = mesh + 2 * (top * cols + left)
    x, x_along, x_down = _cell(corner, cols, across - left, down - top, per_column, per_row)
    y, y_along, y_down = _cell(corner + 1, cols, across - left, down - top, per_column, per_row)

    along, over = tl.sqrt(x_along * x_along + y_along * y_along), tl.sqrt(x_down * x_down + y_down * y_down)
    columns, column_gap = _spread(along, taps, alias_free, full_spread)
    lines, line_gap = _spread(over, taps, alias_free, full_spread)
    margin = 1 + tl.maximum(tl.maximum(along, over) - alias_free, 0.0) / 2
    total = tl.zeros((block_rows, block_columns), tl.float32)
    # A block takes as many samples as its most shrunken pixel needs, which is nearly always one.
    most_columns, most_lines, tap = tl.max(columns).to(tl.int32), tl.max(lines).to(tl.int32), tl.zeros((), tl.int32)
    while tap < most_columns * most_lines:
        i, j = tap % most_columns, tap // most_columns
        right, lower = (i - (columns - 1) / 2) * column_gap, (j - (lines - 1) / 2) * line_gap
        u, v = x + right * x_along + lower * x_down, y + right * y_along + lower * y_down
        depth = tl.minimum(tl.minimum(u, source_width - 1 - u), tl.minimum(v, source_height - 1 - v))
        shown = tl.minimum(depth + margin + 1, 1.0)
        inside = shown > 0
        value = _bicubic(source, source_height, source_width, tl.where(inside, u, 0.0), tl.where(inside, v, 0.0))
        total += tl.where((columns > i) & (lines > j), tl.where(inside, black + shown * (value - black), black), 0.0)
        tap += 1
    code = tl.minimum(tl.maximum(total / (columns * lines) + 0.5, 0.0), peak).to(tl.int32)
    tl.store(target + row * width + column, code.to(target.dtype.element_ty), mask=(row < height) & (column < width))


@triton.jit
def _cell(
    corner: tl.tensor, cols: tl.int32, across: tl.tensor, down: tl.tensor, per_column: tl.tensor, per_row: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """One coordinate inside a mesh cell, and its change to the next column and to the next row."""
    first, below = tl.load(corner), tl.load(corner + 2 * cols)
    rise = tl.load(corner + 2) - first
    upper = first + across * rise
    drop = below + across * (tl.load(corner + 2 * cols + 2) - below) - upper
    return upper + down * drop, rise * per_column, drop * per_row


@triton.jit
def _spread(
    shrink: tl.tensor, taps: tl.constexpr, alias_free: tl.constexpr, full_spread: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    count = tl.minimum(tl.maximum(tl.ceil(shrink / alias_free), 1.0), taps * 1.0)
    return count, tl.sqrt(tl.minimum(tl.maximum((shrink - alias_free) / (full_spread - alias_free), 0.0), 1.0)) / count


@triton.jit
def _bicubic(source: tl.tensor, height: tl.int32, width: tl.int32, x: tl.tensor, y: tl.tensor) -> tl.tensor:
    left, top = tl.floor(x), tl.floor(y)
    total = tl.zeros_like(x)
    for j in tl.static_range(-1, 3):
        line = source + tl.minimum(tl.maximum(top.to(tl.int32) + j, 0), height - 1) * width
        for i in tl.static_range(-1, 3):
            code = tl.load(line + tl.minimum(tl.maximum(left.to(tl.int32) + i, 0), width - 1)).to(tl.int32) & 0xFFFF
            total += _weight(x - left - i) * _weight(y - top - j) * code.to(tl.float32)
    return total


@triton.jit
def _weight(offset: tl.tensor) -> tl.tensor:
    """Catmull-Rom."""
    t = tl.abs(offset)
    return tl.where(t <= 1, (1.5 * t - 2.5) * t * t + 1, ((2.5 - 0.5 * t) * t - 4) * t + 2)
