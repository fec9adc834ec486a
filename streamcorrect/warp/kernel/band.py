"""A band is the part of the mesh between two rows of its nodes, interpolated to every column of the target."""

from collections.abc import Iterator

from streamcorrect.jit import BYTE, FLOAT, LONG, Value, counting
from streamcorrect.warp.kernel.footprints import Strides, needs_one_sample
from streamcorrect.warp.kernel.mesh import Cell, Mesh
from streamcorrect.warp.kernel.planes import Layout

_FOOTPRINTS_OF_SLACK = 2  # one for the samples and the border, and one for a chroma row past the last node


class Band:
    """The current band. Each of its scratch `lines` holds one float per column, and each pair of lines is x and y."""

    def __init__(self, mesh: Mesh, source: Layout, width: Value, lanes: int, lines: Iterator[Value]) -> None:
        self._mesh, self._source, self._width, self.lanes = mesh, source, width, lanes
        # The position on the upper row of nodes, the drop to the lower, and the step to the next column.
        self._tops, self._drops, self._steps = ([next(lines), next(lines)] for _ in range(3))
        self._plain, self._blank = next(lines), next(lines)
        self._per_column, self._per_row = mesh.steps.load(FLOAT), (mesh.steps + 4).load(FLOAT)

    def fill(self, row: Value, cell_starts: Value) -> None:
        """Compute the band below node `row`. Each cell writes whole vectors, and the next overwrites what spills
        over."""
        mesh = self._mesh
        with counting(0, mesh.cols - 1) as index:
            columns, cell = (cell_starts + index * 8).load(LONG, 2), Cell(mesh, row, index)
            with counting(columns[0], columns[1], self.lanes) as column:
                share = (mesh.node_x + column * 4).load(FLOAT, self.lanes) - index.to(FLOAT)
                for axis in range(2):
                    top, drop, rise = cell.at(share, axis)
                    (self._tops[axis] + column * 4).store(top)
                    (self._drops[axis] + column * 4).store(drop)
                    (self._steps[axis] + column * 4).store(share.like(rise * self._per_column))
        with counting(0, self._width + self.lanes, self.lanes) as column:
            (self._plain + column).store(needs_one_sample(self.strides(column)).to(BYTE))
            (self._blank + column).store(self._is_far_outside(column).to(BYTE))

    def _is_far_outside(self, column: Value) -> Value:
        """Whether the vector lies beyond one side of the source on both rows of nodes, by more than a footprint and the
        border's fade can reach."""
        sizes = [abs(part) for stride in self.strides(column) for part in stride]
        reach = (sizes[0] + sizes[1] + sizes[2] + sizes[3]) * _FOOTPRINTS_OF_SLACK + 3
        ends = zip(self.positions(column, 0.0), self.positions(column, 1.0), strict=True)
        outside = []
        for (upper, lower), side in zip(ends, (self._source.width, self._source.height), strict=True):
            outside.append((upper.at_least(lower) + reach < 0) | (upper.at_most(lower) - reach > side.to(FLOAT)))
        return (outside[0] | outside[1]).all()

    def positions(self, column: Value, down: Value | float, lanes: int = 0) -> list[Value]:
        """Return the source x and y of a vector of pixels, a share `down` of the way to the lower row of nodes."""
        tops, drops = (_loaded(lines, column, lanes or self.lanes) for lines in (self._tops, self._drops))
        return [drop * down + top for top, drop in zip(tops, drops, strict=True)]

    def strides(self, column: Value) -> Strides:
        steps, drops = (_loaded(lines, column, self.lanes) for lines in (self._steps, self._drops))
        return steps, [drop * self._per_row for drop in drops]

    def is_plain(self, column: Value) -> Value:
        """Whether one sample per pixel is enough for the vector that starts at `column`."""
        return (self._plain + column).load(BYTE) < 0

    def is_blank(self, column: Value) -> Value:
        return (self._blank + column).load(BYTE) < 0


def _loaded(lines: list[Value], column: Value, lanes: int) -> list[Value]:
    return [(line + column * 4).load(FLOAT, lanes) for line in lines]
