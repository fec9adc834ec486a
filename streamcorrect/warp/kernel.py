"""The fused resampler: the mesh is interpolated in the loop, so no full-size map is ever built."""

from collections.abc import Callable
from functools import cache, partial, reduce
from typing import NamedTuple

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.warp import avx2, bicubic, jit
from streamcorrect.warp.bicubic import LANES, Source, Taps
from streamcorrect.warp.footprint import ALIAS_FREE_SHRINK, FULL_SPREAD_SHRINK, MOST_TAPS
from streamcorrect.warp.jit import BYTE, FLOAT, INT, LONG, SHORT, Value, Variable, counting, when

_GROUP = 2 * LANES  # the most output pixels made at once
FEATURES = jit.host_features()

# A band holds, for each column between two rows of nodes, the x and y of these.
_TOP, _DROP, _STEP = range(3)  # its position on the upper row, the drop to the lower, the step to the next column


class _Arguments(NamedTuple):
    """Addresses and counts."""

    source: Value
    source_stride: Value
    source_width: Value
    source_height: Value
    target: Value
    target_stride: Value
    width: Value
    first_row: Value
    end_row: Value
    black: Value
    peak: Value
    mesh: Value
    mesh_rows: Value
    mesh_cols: Value
    node_x: Value
    node_y: Value
    steps: Value  # two floats: the nodes from one column to the next, and from one row to the next
    cell_starts: Value  # the first column of each cell
    cell_width: Value  # of the widest
    band: Value
    band_stride: Value
    is_plain: Value  # for each group: whether one sample a pixel is enough
    windows: Value  # for each group of one row
    tail: Value  # room for a group that the row's end cuts short


def warp_rows(
    source: Array, target: Array, mesh: Array, node_x: Array, node_y: Array, black: int, peak: int
) -> Callable[[int, int], None]:
    """A function that fills a range of `target`'s rows, on any thread.

    `mesh` (rows, cols, 2) holds positions in `source`. `node_x` and `node_y` give each column and row of the target as
    a fractional index into the mesh, in even steps. All three are contiguous float32.
    """
    kernel, width = _kernel(8 * source.itemsize, peak > avx2.DEEPEST, FEATURES), target.shape[1]
    steps = np.array([(nodes[-1] - nodes[0]) / max(len(nodes) - 1, 1) for nodes in (node_x, node_y)], np.float32)
    bounds = np.concatenate([[0], np.searchsorted(node_x, np.arange(1, mesh.shape[1] - 1)), [width]]).astype(np.int64)
    cell_width = max(int(np.diff(bounds).max()), _GROUP)
    padded_x = np.concatenate([node_x, np.full(cell_width + _GROUP, node_x[-1])])

    def fill(first_row: int, end_row: int) -> None:
        band = np.zeros((6, len(padded_x)), np.float32)
        is_plain, windows = (np.empty(len(padded_x) * size, np.uint8) for size in (1, avx2.SAVED_BYTES // LANES))
        scratch = (band, band.strides[0], is_plain, windows, np.empty(_GROUP, target.dtype))
        planes = (source, source.strides[0], *source.shape[::-1], target, target.strides[0], width, first_row, end_row)
        geometry = (mesh, *mesh.shape[:2], padded_x, node_y, steps, bounds, cell_width)
        arguments = (*planes, black, peak, *geometry, *scratch)
        kernel(*(value.ctypes.data if isinstance(value, np.ndarray) else value for value in arguments))

    return fill


@cache
def _kernel(bits: int, is_deep: bool, features: str) -> Callable[..., None]:
    writer = partial(_Writer, bits, "+avx2" in features.split(",") and not is_deep)
    return jit.compiled(lambda *values: writer(_Arguments(*values)).rows(), len(_Arguments._fields), features)


class _Writer:
    """Writes the kernel's code."""

    def __init__(self, bits: int, with_avx2: bool, given: _Arguments) -> None:
        self._given, self._with_avx2, self._size = given, with_avx2, bits // 8
        self._span = _GROUP if with_avx2 and bits == 8 else LANES
        self._window_rows = (5, 7) if self._span > LANES else (5,)
        sides = (given.source_width.to(INT), given.source_height.to(INT))
        self._source = Source(given.source, given.source_stride, *sides, bits)
        self._per_column, self._per_row = given.steps.load(FLOAT), (given.steps + 4).load(FLOAT)

    def rows(self) -> None:
        given, banded = self._given, Variable(self._given.width.like(-1))
        whole = given.width & -self._span
        with counting(given.first_row, given.end_row) as row:
            node = (given.node_y + row * 4).load(FLOAT)
            cell = node.to(LONG).at_least(0).at_most(given.mesh_rows - 2)
            with when(~cell.equals(banded.get()), likely=False):
                self._fill_band(cell)
                banded.set(cell)
            line, down = given.target + row * given.target_stride, node - cell.to(FLOAT)
            windows = self._find_windows(down) if self._with_avx2 else None
            with counting(0, given.width, self._span) as start:
                output = given.tail.unless(start < whole, line + start * self._size)
                if windows:
                    to_do = self._by_windows(windows.as_saved(self._saved(start)), output)
                else:
                    to_do = self._by_pixels(start, down, output)
                with when(to_do, likely=False), counting(0, start.like(self._span), LANES) as lane:
                    (output + lane * self._size).store(self._codes(self._footprints(start + lane, down)))
            with counting(0, (given.width - whole) * self._size) as byte:
                (line + whole * self._size + byte).store((given.tail + byte).load(BYTE))

    def _band(self, part: int, axis: int, column: Value) -> Value:
        return self._given.band + self._given.band_stride * (2 * part + axis) + column * 4

    def _pair(self, part: int, column: Value) -> list[Value]:
        return [self._band(part, axis, column).load(FLOAT, LANES) for axis in range(2)]

    def _fill_band(self, row: Value) -> None:
        """Each cell writes whole vectors, and the next cell overwrites what spills into it."""
        given = self._given
        with counting(0, given.mesh_cols - 1) as cell:
            corner, start = given.mesh + (row * given.mesh_cols + cell) * 8, (given.cell_starts + cell * 8).load(LONG)
            upper, lower = corner.load(FLOAT, 4), (corner + given.mesh_cols * 8).load(FLOAT, 4)  # two nodes each
            with counting(start, (start + given.cell_width).unless(start.equals(given.width), start), LANES) as column:
                share = (given.node_x + column * 4).load(FLOAT, LANES) - cell.to(FLOAT)
                for axis in range(2):
                    for part, ends in ((_TOP, upper), (_DROP, lower - upper)):
                        self._band(part, axis, column).store(share * (ends[2 + axis] - ends[axis]) + ends[axis])
                    self._band(_STEP, axis, column).store(
                        share.like((upper[2 + axis] - upper[axis]) * self._per_column)
                    )
        with counting(0, given.width, self._span) as start:
            shrinks = [each for lane in range(0, self._span, LANES) for each in self._squared_shrinks(start + lane)]
            (given.is_plain + start).store((reduce(Value.at_least, shrinks) <= ALIAS_FREE_SHRINK**2).all().to(BYTE))

    def _squared_shrinks(self, column: Value) -> list[Value]:
        """Along the row, and across it."""
        (step_x, step_y), (drop_x, drop_y) = self._pair(_STEP, column), self._pair(_DROP, column)
        return [
            step_x * step_x + step_y * step_y,
            (drop_x * drop_x + drop_y * drop_y) * (self._per_row * self._per_row),
        ]

    def _positions(self, column: Value, down: Value) -> list[Value]:
        return [
            drop * down + top for top, drop in zip(self._pair(_TOP, column), self._pair(_DROP, column), strict=True)
        ]

    def _saved(self, start: Value) -> Value:
        return self._given.windows + start * (avx2.SAVED_BYTES // self._span)

    def _find_windows(self, down: Value) -> avx2.Windows:
        """For the whole row first. In one loop, each group's loads would wait for its long chain of arithmetic."""
        with counting(0, self._given.width, self._span) as start:
            x, y = zip(*(self._positions(start + lane, down) for lane in range(0, self._span, LANES)), strict=True)
            taps = avx2.short_taps(list(x), list(y)) if self._span > LANES else Taps.at(*x, *y)
            windows = avx2.Windows.around(self._source, taps, self._window_rows)
            windows._replace(rows=windows.rows.unless(~self._is_plain(start), 0)).save(self._saved(start))
        return windows

    def _is_plain(self, start: Value) -> Value:
        return (self._given.is_plain + start).load(BYTE) < 0

    def _by_windows(self, windows: avx2.Windows, output: Value) -> Value:
        """Whether the group is still to do."""
        for rows in self._window_rows:
            with when(windows.rows.equals(rows), likely=rows == 5):
                if self._span > LANES:
                    output.store(avx2.sixteen(self._source, windows, rows))
                else:
                    output.store(self._codes(avx2.eight(self._source, windows, rows)))
        return windows.rows.equals(0)

    def _by_pixels(self, start: Value, down: Value, output: Value) -> Value:
        """Whether the group is still to do."""
        taps = Taps.at(*self._positions(start, down))
        with when(applies := self._is_plain(start) & self._source.holds(taps.left, taps.top, 4, 4).all(), likely=True):
            output.store(self._codes(bicubic.inside(self._source, taps)))
        return ~applies

    def _codes(self, values: Value) -> Value:
        codes = (values + 0.5).at_least(0).at_most(self._given.peak.to(FLOAT)).to(INT)
        return codes.to(BYTE if self._size == 1 else SHORT)

    def _samples(self, x: Value, y: Value, margin: Value) -> Value:
        """By the fastest way that applies."""
        source, taps, values = self._source, Taps.at(x, y), Variable(x)
        inside = to_do = source.holds(taps.left, taps.top, 4, 4).all()
        if self._with_avx2:
            windows = avx2.Windows.around(source, taps, (5,))
            with when(fit := windows.rows > 0, likely=True):
                values.set(avx2.eight(source, windows, 5))
            to_do &= ~fit
        with when(to_do):
            values.set(bicubic.inside(source, taps))
        with when(~inside, likely=False):
            values.set(bicubic.anywhere(source, x, y, margin, self._given.black.to(FLOAT)))
        return values.get()

    def _footprints(self, column: Value, down: Value) -> Value:
        """The mean of as many samples as cover each pixel."""
        x, y = self._positions(column, down)
        along, across = (squared.call("sqrt.v8f32") for squared in self._squared_shrinks(column))
        (columns, column_gap), (rows, row_gap) = _spread(along), _spread(across)
        margin = x.like(1).unless(columns * rows > 1, (along.at_least(across) * 0.5).at_most(64) + 1)
        (step_x, step_y), (drop_x, drop_y), total = (
            self._pair(_STEP, column),
            self._pair(_DROP, column),
            Variable(x.like(0)),
        )
        with counting(0, _most(rows)) as j, counting(0, _most(columns)) as i:
            right = (i.to(FLOAT) - (columns - 1) * 0.5) * column_gap
            lower = (j.to(FLOAT) - (rows - 1) * 0.5) * row_gap * self._per_row
            u, v = x + right * step_x + lower * drop_x, y + right * step_y + lower * drop_y
            counts = (columns > i.to(FLOAT)) & (rows > j.to(FLOAT))
            total.set(total.get() + self._samples(u, v, margin).unless(~counts, 0))
        return total.get() / (columns * rows)


def _spread(shrink: Value) -> tuple[Value, Value]:
    """How many samples cover a footprint, and the distance between them in output pixels."""
    needed = (shrink * (1 / ALIAS_FREE_SHRINK)).at_least(1).at_most(MOST_TAPS)
    count = MOST_TAPS - (MOST_TAPS - needed).to(INT).to(FLOAT)  # its ceiling
    fade = ((shrink - ALIAS_FREE_SHRINK) * (1 / (FULL_SPREAD_SHRINK - ALIAS_FREE_SHRINK))).at_least(0).at_most(1)
    return count, fade.call("sqrt.v8f32") / count


def _most(counts: Value) -> Value:
    return counts.to(INT).call("vector.reduce.smax.v8i32", result=INT)
