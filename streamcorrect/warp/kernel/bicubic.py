"""Catmull-Rom samples of a plane at a position or a vector of them, on any processor."""

from typing import NamedTuple

from streamcorrect.jit import FLOAT, INT, Value, Variable, counting, when
from streamcorrect.warp.kernel.planes import Source


class Taps(NamedTuple):
    """The top left corner of each position's 4×4 samples, and the position's fractional parts."""

    left: Value
    top: Value
    across: Value
    down: Value

    @classmethod
    def at(cls, x: Value, y: Value) -> "Taps":
        """The taps are wrong for negative positions, whose samples are outside the plane anyway."""
        column, row = x.to(INT), y.to(INT)
        return cls(column - 1, row - 1, x - column.to(FLOAT), y - row.to(FLOAT))


def weights(t: Value, one: float = 1) -> list[Value]:
    squared = t * t
    return [
        ((t * (-0.5 * one) + one) * t - 0.5 * one) * t,
        (t * (1.5 * one) - 2.5 * one) * squared + one,
        ((t * (-1.5 * one) + 2 * one) * t + 0.5 * one) * t,
        (t * (0.5 * one) - 0.5 * one) * squared,
    ]


def dot(values: list[Value], shares: list[Value]) -> Value:
    return values[0] * shares[0] + values[1] * shares[1] + values[2] * shares[2] + values[3] * shares[3]


def inside(source: Source, taps: Taps) -> Value:
    """Sample at taps that are all inside the plane."""
    corners, across = source.layout.offset(taps.left, taps.top), weights(taps.across)
    return dot([dot(source.four_codes(corners, row), across) for row in range(4)], weights(taps.down))


def anywhere(source: Source, x: Value, y: Value, margin: Value) -> Value:
    """Sample at any position, slowly. The border is repeated for a `margin`, and fades to black over one sample
    more."""
    layout, black, total = source.layout, source.black, Variable(x.like(0))
    to_right, to_bottom = (layout.width - 1).to(FLOAT) - x, (layout.height - 1).to(FLOAT) - y
    shown = (x.at_most(y).at_most(to_right).at_most(to_bottom) + margin + 1).at_most(1)
    with when((shown > 0).any()), counting(0, layout.width.like(16)) as tap:
        column, row = _floor(x) + ((tap & 3) - 1), _floor(y) + ((tap >> 2) - 1)
        at = layout.offset(column.at_least(0).at_most(layout.width - 1), row.at_least(0).at_most(layout.height - 1))
        total.set(total.get() + source.codes(at) * _weight(x - column.to(FLOAT)) * _weight(y - row.to(FLOAT)))
    return ((total.get() - black) * shown + black).unless(~(shown > 0), black)


def _floor(value: Value) -> Value:
    cut = value.to(INT)
    return cut.unless(value < cut.to(FLOAT), cut - 1)


def _weight(offset: Value) -> Value:
    t = abs(offset)
    return ((t * 1.5 - 2.5) * t * t + 1).unless(t > 1, ((2.5 - t * 0.5) * t - 4) * t + 2)
