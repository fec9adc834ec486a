"""Writes the kernel's code, which samples each group of a row's pixels by the fastest method that applies to it."""

from typing import NamedTuple

from streamcorrect import jit
from streamcorrect.jit import BYTE, FLOAT, INT, LONG, Value, Variable, counting, when
from streamcorrect.warp.kernel import bicubic
from streamcorrect.warp.kernel.band import Band
from streamcorrect.warp.kernel.bicubic import Taps
from streamcorrect.warp.kernel.footprints import footprint_means
from streamcorrect.warp.kernel.instructions import Instructions
from streamcorrect.warp.kernel.mesh import Mesh, cell_of
from streamcorrect.warp.kernel.plan import Plan
from streamcorrect.warp.kernel.planes import Layout, PackedSource, channel_of, packed_source, rounded, store_packed
from streamcorrect.warp.kernel.windows import FLOATS_A_WINDOW
from streamcorrect.warp.packing import Packing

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
    cell_starts: Value  # the first column of each of the mesh's cells, and where the last one ends


ARGUMENT_COUNT = len(Given._fields) + len(Mesh._fields)


class _Output(NamedTuple):
    """Where a vector of codes goes."""

    address: Value  # of the first channel
    channel: Value


def kernel_text(source: Packing, target: Packing, cpu: Instructions | None) -> str:
    """Return the kernel's LLVM IR. It takes the fields of `Given`, then those of `Mesh`."""

    def write(*values: Value) -> None:
        count = len(Given._fields)
        _Writer(Given(*values[:count]), Mesh(*values[count:]), source, target, cpu).rows()

    return jit.written(write, ARGUMENT_COUNT)


class _Writer:
    def __init__(self, given: Given, mesh: Mesh, source: Packing, target: Packing, cpu: Instructions | None) -> None:
        self._cpu, self._lanes = cpu, cpu.windows * FLOATS_A_WINDOW if cpu else _PORTABLE_LANES
        self._given, self._mesh, self._source, self._target = given, mesh, source, target
        sides = (given.source_width.to(INT), given.source_height.to(INT))
        self._layout = Layout(given.source_stride, source.pitch, *sides)
        lines = ((given.scratch + 63 & -64) + given.scratch_stride * line for line in range(SCRATCH_LINES))
        self._tail, self._band = next(lines), Band(mesh, self._layout, given.width, self._lanes, lines)
        self._plan = Plan(cpu, self._layout, source.bits, given.width, lines) if cpu else None
        self._span = self._plan.span if self._plan else self._lanes

    def rows(self) -> None:
        given, banded = self._given, Variable(self._given.width.like(-1))
        with counting(given.first_row, given.end_row) as row:
            node = (self._mesh.node_y + row * 4).load(FLOAT)
            cell = cell_of(node, self._mesh.rows)
            with when(~cell.equals(banded.get()), likely=False):
                self._band.fill(cell, given.cell_starts)
                if self._plan:
                    self._plan.fill(self._band)
                banded.set(cell)
            down = node - cell.to(FLOAT)
            if self._plan:
                self._plan.move_to(down)
            with counting(0, given.plane_count) as plane:
                origin, target, black = ((given.planes + plane * 24 + skip).load(LONG) for skip in (0, 8, 16))
                source = packed_source(self._layout, origin, black.to(FLOAT), self._source, plane)
                channel = channel_of(self._target, plane)
                self._row(source, target - channel * self._target.size + row * given.target_stride, channel, down)

    def _row(self, source: PackedSource, line: Value, channel: Value, down: Value) -> None:
        width, pitch = self._given.width, self._target.pitch
        whole = width & -self._span
        with counting(0, width, self._span) as start:
            output = _Output(self._tail.unless(start < whole, line + start * pitch), channel)
            done = (self._by_plan if self._plan else self._by_pixel)(source, start, down, output)
            with when(~done, likely=False), counting(0, start.like(self._span), self._lanes) as lane:
                values, column = Variable(source.black.repeated(self._lanes)), start + lane
                with when(~self._band.is_blank(column)):
                    x, y = self._band.positions(column, down)
                    values.set(footprint_means(source, x, y, self._band.strides(column), self._cpu))
                self._store(_Output(output.address + lane * pitch, channel), values.get())
        with counting(0, (width - whole) * pitch) as byte:
            (line + whole * pitch + byte).store((self._tail + byte).load(BYTE))

    def _by_plan(self, source: PackedSource, start: Value, down: Value, output: _Output) -> Value:
        plan = self._plan
        assert plan
        needed = plan.rows_needed(start).unless((down < 0) | (down > 1), 0)  # a chroma row may lie past the last node
        for rows in plan.row_counts:
            with when(needed.equals(rows), likely=rows == plan.row_counts[0]):
                self._store(output, plan.samples(source, start, rows))
        return needed > 0

    def _by_pixel(self, source: PackedSource, start: Value, down: Value, output: _Output) -> Value:
        taps = Taps.at(*self._band.positions(start, down))
        with when(applies := self._band.is_plain(start) & self._layout.holds(taps.left, taps.top, 4, 4), likely=True):
            self._store(output, bicubic.inside(source, taps))
        return applies

    def _store(self, output: _Output, values: Value) -> None:
        codes = rounded(values, self._given.peak) if values.kind == FLOAT else values
        store_packed(output.address, codes, self._target, output.channel)
