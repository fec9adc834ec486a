"""The mesh as a kernel is given it, and its interpolation within a cell."""

from typing import NamedTuple

from streamcorrect.jit import FLOAT, LONG, Value


class Mesh(NamedTuple):
    """The kernel's arguments that describe the mesh. Each is an address or a count."""

    nodes: Value
    rows: Value
    cols: Value
    node_x: Value
    node_y: Value
    steps: Value  # two floats: the change in mesh index per target column, and per target row


class Cell:
    """The cell whose top left node is at `row` and `column`."""

    def __init__(self, mesh: Mesh, row: Value, column: Value) -> None:
        corner = mesh.nodes + (row * mesh.cols + column) * 8
        self._upper = corner.load(FLOAT, 4)  # two nodes
        self._drop = (corner + mesh.cols * 8).load(FLOAT, 4) - self._upper

    def at(self, share: Value, axis: int) -> tuple[Value, Value, Value]:
        """Return x or y on the upper edge, a `share` of the way across; its drop to the lower edge there; and its rise
        over the whole upper edge."""
        rise, twist = (ends[2 + axis] - ends[axis] for ends in (self._upper, self._drop))
        return share * rise + self._upper[axis], share * twist + self._drop[axis], rise


def cell_of(index: Value, nodes: Value) -> Value:
    """Return the cell that holds a fractional index, or else the nearest."""
    return index.to(LONG).at_least(0).at_most(nodes - 2)
