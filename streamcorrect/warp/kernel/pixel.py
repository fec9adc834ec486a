"""The kernel for a GPU, where a thread makes one sample. It samples as the CPU's does, with scalars for vectors."""

from llvmlite import ir

from streamcorrect.cuda.grid import Strided
from streamcorrect.jit import FLOAT, INT, Value, Variable, when
from streamcorrect.warp.kernel import bicubic
from streamcorrect.warp.kernel.bicubic import Taps
from streamcorrect.warp.kernel.footprints import Strides, footprint_means, needs_one_sample
from streamcorrect.warp.kernel.mesh import Cell, Mesh, cell_of
from streamcorrect.warp.kernel.planes import Layout, Source, rounded


def warped_sample(
    kind: ir.Type,
    plane: Strided,
    column: Value,
    row: Value,
    black: Value,
    peak: Value,
    source_spare: Value,
    target_spare: Value,
    *mesh: Value,
) -> Value:
    """The source's spare bits are taken off the result, which costs less than taking them off each sample."""
    layout = Layout(plane.stride, *(value.to(INT) for value in (plane.pitch, plane.width, plane.height)))
    source = Source(layout, plane.address, (black << source_spare).to(INT).to(FLOAT), kind)
    value = _value(source, *_place(Mesh(*mesh), column, row))
    if kind == FLOAT:
        return value.at_least(0).at_most(peak.to(FLOAT))
    unit = (source_spare.like(1) << source_spare).to(INT).to(FLOAT)
    return rounded(value / unit, peak.to(INT)) << target_spare.to(INT)


def _place(mesh: Mesh, column: Value, row: Value) -> tuple[Value, Value, Strides]:
    """Return the pixel's x and y in the source, and how they change."""
    across, down = (mesh.node_x + column * 4).load(FLOAT), (mesh.node_y + row * 4).load(FLOAT)
    left, top = cell_of(across, mesh.cols), cell_of(down, mesh.rows)
    cell, per_node = Cell(mesh, top, left), mesh.steps.load(FLOAT, 2)
    tops, drops, rises = zip(*(cell.at(across - left.to(FLOAT), axis) for axis in range(2)), strict=True)
    x, y = (drop * (down - top.to(FLOAT)) + upper for upper, drop in zip(tops, drops, strict=True))
    return x, y, ([rise * per_node[0] for rise in rises], [drop * per_node[1] for drop in drops])


def _value(source: Source, x: Value, y: Value, strides: Strides) -> Value:
    taps, value = Taps.at(x, y), Variable(x)
    with when(is_plain := needs_one_sample(strides) & source.layout.holds(taps.left, taps.top, 4, 4), likely=True):
        value.set(bicubic.inside(source, taps))
    with when(~is_plain, likely=False):
        value.set(footprint_means(source, x, y, strides))
    return value.get()
