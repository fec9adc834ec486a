"""Writes the kernel's code, which samples each group of a row's pixels by the fastest method that applies to it."""

from typing import NamedTuple

from streamcorrect.warp.footprint import ALIAS_FREE_SHRINK, FULL_SPREAD_SHRINK, MOST_TAPS
from streamcorrect.warp.kernel import bicubic, jit
from streamcorrect.warp.kernel.band import Band, Mesh
from streamcorrect.warp.kernel.bicubic import Layout, Source, Taps
from streamcorrect.warp.kernel.instructions import Instructions
from streamcorrect.warp.kernel.jit import BYTE, FLOAT, INT, LONG, SHORT, Value, Variable, counting, when
from streamcorrect.warp.kernel.plan import Plan
from streamcorrect.warp.kernel.windows import FLOATS_A_WINDOW, in_floats, windows_around

SCRATCH_LINES = 23  # the band's, the plan's, and one for a group that the row's end cuts short
WIDEST_GROUP = 32
_PORTABLE_LANES = 8


class Given(NamedTuple):
    """The kernel's arguments that come before the mesh. Each is an address or a count."""

    planes: Value  # three longs each: the source, the target and the code of black
    plane_count: Value
    source_stride: Value
    source_width: Value
    source_height: Value
    target_stride: Value
    width: Value
    peak: Value
    first_row: Value
    end_row: Value
    scratch: Value
    scratch_stride: Value


ARGUMENT_COUNT = len(Given._fields) + len(Mesh._fields)


def kernel_text(bits: int, cpu: Instructions | None) -> str:
    """Return the kernel's LLVM IR for samples of `bits` bits. It takes the fields of `Given`, then those of `Mesh`."""

    def write(*values: Value) -> None:
        count = len(Given._fields)
        _Writer(Given(*values[:count]), Mesh(*values[count:]), bits, cpu).rows()

    return jit.written(write, ARGUMENT_COUNT)


class _Writer:
    def __init__(self, given: Given, mesh: Mesh, bits: int, cpu: Instructions | None) -> None:
        self._cpu, self._lanes = cpu, cpu.windows * FLOATS_A_WINDOW if cpu else _PORTABLE_LANES
        self._given, self._mesh, self._size = given, mesh, bits // 8
        sides = (given.source_width.to(INT), given.source_height.to(INT))
        self._layout = Layout(given.source_stride, *sides, bits)
        lines = ((given.scratch + 63 & -64) + given.scratch_stride * line for line in range(SCRATCH_LINES))
        self._tail, self._band = next(lines), Band(mesh, self._layout, given.width, self._lanes, lines)
        self._plan = Plan(cpu, self._layout, given.width, lines) if cpu else None
        self._span = self._plan.span if self._plan else self._lanes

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
            down = node - cell.to(FLOAT)
            if self._plan:
                self._plan.move_to(down)
            with counting(0, given.plane_count) as plane:
                origin, target, black = ((given.planes + plane * 24 + skip).load(LONG) for skip in (0, 8, 16))
                self._row(Source(self._layout, origin, black.to(FLOAT)), target + row * given.target_stride, down)

    def _row(self, source: Source, line: Value, down: Value) -> None:
        width = self._given.width
        whole = width & -self._span
        with counting(0, width, self._span) as start:
            output = self._tail.unless(start < whole, line + start * self._size)
            done = (self._by_plan if self._plan else self._by_pixel)(source, start, down, output)
            with when(~done, likely=False), counting(0, start.like(self._span), self._lanes) as lane:
                values = Variable(source.black.repeated(self._lanes))
                with when(~self._band.is_blank(start + lane)):
                    values.set(self._footprints(source, start + lane, down))
                self._store(output + lane * self._size, values.get())
        with counting(0, (width - whole) * self._size) as byte:
            (line + whole * self._size + byte).store((self._tail + byte).load(BYTE))

    def _by_plan(self, source: Source, start: Value, down: Value, output: Value) -> Value:
        plan = self._plan
        assert plan
        needed = plan.rows_needed(start).unless((down < 0) | (down > 1), 0)  # a chroma row may lie past the last node
        for rows in plan.row_counts:
            with when(needed.equals(rows), likely=rows == plan.row_counts[0]):
                self._store(output, plan.samples(source, start, rows))
        return needed > 0

    def _by_pixel(self, source: Source, start: Value, down: Value, output: Value) -> Value:
        taps = Taps.at(*self._band.positions(start, down))
        with when(applies := self._band.is_plain(start) & self._layout.holds(taps.left, taps.top, 4, 4), likely=True):
            self._store(output, bicubic.inside(source, taps))
        return applies

    def _store(self, output: Value, values: Value) -> None:
        if values.kind == FLOAT:
            codes = (values + 0.5).at_least(0).at_most(self._given.peak.to(FLOAT)).to(INT)
            values = codes.to(BYTE if self._size == 1 else SHORT)
        output.store(values)

    def _footprints(self, source: Source, column: Value, down: Value) -> Value:
        """Return the mean of enough samples to cover each pixel's footprint in the source."""
        (x, y), (step, drop) = self._band.positions(column, down), self._band.strides(column)
        along, across = ((u * u + v * v).root() for u, v in (step, drop))
        (columns, column_gap), (rows, row_gap), total = _spread(along), _spread(across), Variable(x.like(0))
        margin = ((along.at_least(across) - ALIAS_FREE_SHRINK) * 0.5).at_least(0).at_most(64) + 1
        with counting(0, _most(rows)) as j, counting(0, _most(columns)) as i:
            right = (i.to(FLOAT) - (columns - 1) * 0.5) * column_gap
            lower = (j.to(FLOAT) - (rows - 1) * 0.5) * row_gap
            moved = (x + right * step[0] + lower * drop[0], y + right * step[1] + lower * drop[1])
            values = self._samples(source, *moved, margin)
            total.set(total.get() + values.unless((columns <= i.to(FLOAT)) | (rows <= j.to(FLOAT)), 0))
        return total.get() / (columns * rows)

    def _samples(self, source: Source, x: Value, y: Value, margin: Value) -> Value:
        taps, values = Taps.at(x, y), Variable(x)
        inside = by_pixel = self._layout.holds(taps.left, taps.top, 4, 4)
        if self._cpu:
            windows, fit = windows_around(source, taps)
            with when(fit, likely=True):
                values.set(in_floats(self._cpu, source, windows, 5))
            by_pixel &= ~fit
        with when(by_pixel):
            values.set(bicubic.inside(source, taps))
        with when(~inside, likely=False):
            values.set(bicubic.anywhere(source, x, y, margin))
        return values.get()


def _spread(shrink: Value) -> tuple[Value, Value]:
    """Return how many samples cover a footprint, and the distance between them in output pixels."""
    needed = (shrink * (1 / ALIAS_FREE_SHRINK)).at_least(1).at_most(MOST_TAPS)
    count = MOST_TAPS - (MOST_TAPS - needed).to(INT).to(FLOAT)  # rounds `needed` up
    fade = ((shrink - ALIAS_FREE_SHRINK) * (1 / (FULL_SPREAD_SHRINK - ALIAS_FREE_SHRINK))).at_least(0).at_most(1)
    return count, fade.root() / count


def _most(counts: Value) -> Value:
    return counts.to(INT).call(f"vector.reduce.smax.v{counts.lanes}i32", result=INT)
