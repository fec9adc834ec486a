"""The kernel: each group of a row's pixels, by the fastest way that applies to it."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.warp.footprint import ALIAS_FREE_SHRINK, FULL_SPREAD_SHRINK, MOST_TAPS
from streamcorrect.warp.kernel import avx2, bicubic, jit
from streamcorrect.warp.kernel.band import Band, Mesh
from streamcorrect.warp.kernel.bicubic import LANES, Source, Taps
from streamcorrect.warp.kernel.jit import BYTE, FLOAT, INT, LONG, SHORT, Value, Variable, counting, when
from streamcorrect.warp.kernel.plan import Plan

FEATURES = jit.host_features()
_SCRATCH_LINES = 22  # the band's, the plan's, and one for a group that the row's end cuts short
_WIDEST_GROUP = 2 * LANES


class _Given(NamedTuple):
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
    scratch: Value
    scratch_stride: Value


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
    cell_width = max(int(np.diff(bounds).max()), _WIDEST_GROUP)
    padded_x = np.concatenate([node_x, np.full(cell_width + _WIDEST_GROUP, node_x[-1])])

    def fill(first_row: int, end_row: int) -> None:
        scratch = np.zeros((_SCRATCH_LINES + 1, -(-len(padded_x) // 16) * 16), np.float32)  # in whole cache lines
        planes = (source, source.strides[0], *source.shape[::-1], target, target.strides[0], width)
        given = (*planes, first_row, end_row, black, peak, scratch, scratch.strides[0])
        arguments = (*given, mesh, *mesh.shape[:2], padded_x, node_y, steps, bounds, cell_width)
        kernel(*(value.ctypes.data if isinstance(value, np.ndarray) else value for value in arguments))

    return fill


@cache
def _kernel(bits: int, is_deep: bool, features: str) -> Callable[..., None]:
    count, with_avx2 = len(_Given._fields), "+avx2" in features.split(",") and not is_deep

    def write(*values: Value) -> None:
        _Writer(_Given(*values[:count]), Mesh(*values[count:]), bits, with_avx2).rows()

    return jit.compiled(write, count + len(Mesh._fields), features)


class _Writer:
    """Writes the kernel's code."""

    def __init__(self, given: _Given, mesh: Mesh, bits: int, with_avx2: bool) -> None:
        self._given, self._mesh, self._size = given, mesh, bits // 8
        sides = (given.source_width.to(INT), given.source_height.to(INT))
        self._source = Source(given.source, given.source_stride, *sides, bits)
        lines = ((given.scratch + 63 & -64) + given.scratch_stride * line for line in range(_SCRATCH_LINES))
        self._tail, self._band = next(lines), Band(mesh, given.width, lines)
        self._plan = Plan(self._source, given.width, lines) if with_avx2 else None
        self._span = self._plan.span if self._plan else LANES

    def rows(self) -> None:
        given, banded = self._given, Variable(self._given.width.like(-1))
        with counting(given.first_row, given.end_row) as row:
            node = (self._mesh.node_y + row * 4).load(FLOAT)
            cell = node.to(LONG).at_least(0).at_most(self._mesh.rows - 2)
            with when(~cell.equals(banded.get()), likely=False):
                self._band.fill(cell)
                if self._plan:
                    self._plan.fill(self._band)
                banded.set(cell)
            self._row(given.target + row * given.target_stride, node - cell.to(FLOAT))

    def _row(self, line: Value, down: Value) -> None:
        width = self._given.width
        whole = width & -self._span
        if self._plan:
            self._plan.move_to(down)
        with counting(0, width, self._span) as start:
            output = self._tail.unless(start < whole, line + start * self._size)
            done = self._by_plan(self._plan, start, down, output) if self._plan else self._by_pixel(start, down, output)
            with when(~done, likely=False), counting(0, start.like(self._span), LANES) as lane:
                self._store(output + lane * self._size, self._footprints(start + lane, down))
        with counting(0, (width - whole) * self._size) as byte:
            (line + whole * self._size + byte).store((self._tail + byte).load(BYTE))

    def _by_plan(self, plan: Plan, start: Value, down: Value, output: Value) -> Value:
        needed = plan.rows_needed(start).unless((down < 0) | (down > 1), 0)  # a chroma row may lie past the last node
        for rows in plan.row_counts:
            with when(needed.equals(rows), likely=rows == plan.row_counts[0]):
                self._store(output, plan.samples(start, rows))
        return needed > 0

    def _by_pixel(self, start: Value, down: Value, output: Value) -> Value:
        taps = Taps.at(*self._band.positions(start, down))
        with when(applies := self._band.is_plain(start) & self._source.holds(taps.left, taps.top, 4, 4), likely=True):
            self._store(output, bicubic.inside(self._source, taps))
        return applies

    def _store(self, output: Value, values: Value) -> None:
        if values.kind == FLOAT:
            codes = (values + 0.5).at_least(0).at_most(self._given.peak.to(FLOAT)).to(INT)
            values = codes.to(BYTE if self._size == 1 else SHORT)
        output.store(values)

    def _footprints(self, column: Value, down: Value) -> Value:
        """The mean of as many samples as cover each pixel."""
        (x, y), (step, drop) = self._band.positions(column, down), self._band.strides(column)
        along, across = ((u * u + v * v).call("sqrt.v8f32") for u, v in (step, drop))
        (columns, column_gap), (rows, row_gap), total = _spread(along), _spread(across), Variable(x.like(0))
        margin = ((along.at_least(across) - ALIAS_FREE_SHRINK) * 0.5).at_least(0).at_most(64) + 1
        with counting(0, _most(rows)) as j, counting(0, _most(columns)) as i:
            right = (i.to(FLOAT) - (columns - 1) * 0.5) * column_gap
            lower = (j.to(FLOAT) - (rows - 1) * 0.5) * row_gap
            values = self._samples(x + right * step[0] + lower * drop[0], y + right * step[1] + lower * drop[1], margin)
            total.set(total.get() + values.unless((columns <= i.to(FLOAT)) | (rows <= j.to(FLOAT)), 0))
        return total.get() / (columns * rows)

    def _samples(self, x: Value, y: Value, margin: Value) -> Value:
        source, taps, values = self._source, Taps.at(x, y), Variable(x)
        inside = by_pixel = source.holds(taps.left, taps.top, 4, 4)
        if self._plan:
            windows, fit = avx2.windows_around(source, taps)
            with when(fit, likely=True):
                values.set(avx2.eight(source, windows, 5))
            by_pixel &= ~fit
        with when(by_pixel):
            values.set(bicubic.inside(source, taps))
        with when(~inside, likely=False):
            values.set(bicubic.anywhere(source, x, y, margin, self._given.black.to(FLOAT)))
        return values.get()


def _spread(shrink: Value) -> tuple[Value, Value]:
    """How many samples cover a footprint, and the distance between them in output pixels."""
    needed = (shrink * (1 / ALIAS_FREE_SHRINK)).at_least(1).at_most(MOST_TAPS)
    count = MOST_TAPS - (MOST_TAPS - needed).to(INT).to(FLOAT)  # its ceiling
    fade = ((shrink - ALIAS_FREE_SHRINK) * (1 / (FULL_SPREAD_SHRINK - ALIAS_FREE_SHRINK))).at_least(0).at_most(1)
    return count, fade.call("sqrt.v8f32") / count


def _most(counts: Value) -> Value:
    return counts.to(INT).call("vector.reduce.smax.v8i32", result=INT)
