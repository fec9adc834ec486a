"""The mesh between two rows of its nodes, laid out for every column of the target."""

from collections.abc import Iterator
from typing import NamedTuple

from streamcorrect.warp.footprint import ALIAS_FREE_SHRINK
from streamcorrect.warp.kernel.bicubic import LANES
from streamcorrect.warp.kernel.jit import BYTE, FLOAT, LONG, Value, counting


class Mesh(NamedTuple):
    """Addresses and counts."""

    nodes: Value
    rows: Value
    cols: Value
    node_x: Value
    node_y: Value
    steps: Value  # two floats: the nodes from one column to the next, and from one row to the next
    cell_starts: Value  # the first column of each cell
    cell_width: Value  # of the widest


class Band:
    """Its `lines` have room for a float a column. Pairs are x and y."""

    def __init__(self, mesh: Mesh, width: Value, lines: Iterator[Value]) -> None:
        self._mesh, self._width = mesh, width
        # The position on the upper row of nodes, the drop to the lower, and the step to the next column.
        self._tops, self._drops, self._steps = ([next(lines), next(lines)] for _ in range(3))
        self._plain = next(lines)
        self._per_column, self._per_row = mesh.steps.load(FLOAT), (mesh.steps + 4).load(FLOAT)

    def fill(self, row: Value) -> None:
        """Each cell writes whole vectors, and the next cell overwrites what spills into it."""
        mesh = self._mesh
        with counting(0, mesh.cols - 1) as cell:
            corner, start = mesh.nodes + (row * mesh.cols + cell) * 8, (mesh.cell_starts + cell * 8).load(LONG)
            upper = corner.load(FLOAT, 4)  # two nodes
            drop = (corner + mesh.cols * 8).load(FLOAT, 4) - upper
            with counting(start, (start + mesh.cell_width).unless(start.equals(self._width), start), LANES) as column:
                share = (mesh.node_x + column * 4).load(FLOAT, LANES) - cell.to(FLOAT)
                for axis in range(2):
                    rise, twist = (ends[2 + axis] - ends[axis] for ends in (upper, drop))
                    (self._tops[axis] + column * 4).store(share * rise + upper[axis])
                    (self._drops[axis] + column * 4).store(share * twist + drop[axis])
                    (self._steps[axis] + column * 4).store(share.like(rise * self._per_column))
        with counting(0, self._width + LANES, LANES) as column:
            along, across = (x * x + y * y <= ALIAS_FREE_SHRINK**2 for x, y in self.strides(column))
            (self._plain + column).store((along & across).all().to(BYTE))

    def positions(self, column: Value, down: Value | float, lanes: int = LANES) -> list[Value]:
        """At a share `down` of the way to the lower row."""
        tops, drops = (_loaded(lines, column, lanes) for lines in (self._tops, self._drops))
        return [drop * down + top for top, drop in zip(tops, drops, strict=True)]

    def strides(self, column: Value) -> tuple[list[Value], list[Value]]:
        """In the source, to the target's next column and to its next row."""
        return _loaded(self._steps, column), [drop * self._per_row for drop in _loaded(self._drops, column)]

    def is_plain(self, column: Value) -> Value:
        """Whether one sample a pixel is enough for the vector that starts there."""
        return (self._plain + column).load(BYTE) < 0


def _loaded(lines: list[Value], column: Value, lanes: int = LANES) -> list[Value]:
    return [(line + column * 4).load(FLOAT, lanes) for line in lines]
