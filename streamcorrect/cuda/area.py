"""The kernel that shrinks a plane as OpenCV's `INTER_AREA` does: each sample is the mean of the area that it covers."""

from llvmlite import ir

from streamcorrect.cuda.grid import Strided
from streamcorrect.jit import FLOAT, INT, Value, Variable, counting


def area_mean(kind: ir.Type, source: Strided, column: Value, row: Value, width: Value, height: Value) -> Value:
    """Lengths are counted in parts of a source's sample, `width` across and `height` down, so that each is whole."""
    across, down = (column, source.width, width), (row, source.height, height)
    total = Variable(column.to(FLOAT).like(0))
    with counting(*_covered(*down)) as y, counting(*_covered(*across)) as x:
        code = source.at(x, y).load(kind).to(INT, signed=False).to(FLOAT)
        total.set(total.get() + code * _share(x, *across) * _share(y, *down))
    return (total.get() / (source.width * source.height).to(FLOAT) + 0.5).to(INT)


def _covered(index: Value, side: Value, small_side: Value) -> tuple[Value, Value]:
    """Return the range of the source's samples that a small one covers."""
    return index * side / small_side, ((index + 1) * side + small_side - 1) / small_side


def _share(sample: Value, index: Value, side: Value, small_side: Value) -> Value:
    start, end = (sample * small_side).at_least(index * side), ((sample + 1) * small_side).at_most((index + 1) * side)
    return (end - start).to(INT).to(FLOAT)
