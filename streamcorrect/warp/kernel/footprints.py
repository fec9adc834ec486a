"""A pixel's value from its place and its footprint in the source. The CPU's kernel and the GPU's both end here."""

from collections.abc import Sequence

from streamcorrect.jit import FLOAT, INT, Value, Variable, counting, when
from streamcorrect.warp.footprint import ALIAS_FREE_SHRINK, FULL_SPREAD_SHRINK, MOST_TAPS
from streamcorrect.warp.kernel import bicubic
from streamcorrect.warp.kernel.bicubic import Taps
from streamcorrect.warp.kernel.instructions import Instructions
from streamcorrect.warp.kernel.planes import PackedSource, Source
from streamcorrect.warp.kernel.windows import in_floats, windows_around

Strides = tuple[Sequence[Value], Sequence[Value]]  # how far x and y move for the target's next column, and next row


def needs_one_sample(strides: Strides) -> Value:
    along, across = (x * x + y * y <= ALIAS_FREE_SHRINK**2 for x, y in strides)
    return (along & across).all()


def footprint_means(source: Source, x: Value, y: Value, strides: Strides, cpu: Instructions | None = None) -> Value:
    """Return the mean of enough samples to cover each pixel's footprint."""
    step, drop = strides
    along, across = ((u * u + v * v).root() for u, v in strides)
    (columns, column_gap), (rows, row_gap), total = _spread(along), _spread(across), Variable(x.like(0))
    margin = ((along.at_least(across) - ALIAS_FREE_SHRINK) * 0.5).at_least(0).at_most(64) + 1
    with counting(0, rows.to(INT).greatest()) as j, counting(0, columns.to(INT).greatest()) as i:
        right = (i.to(FLOAT) - (columns - 1) * 0.5) * column_gap
        lower = (j.to(FLOAT) - (rows - 1) * 0.5) * row_gap
        moved = (x + right * step[0] + lower * drop[0], y + right * step[1] + lower * drop[1])
        values = _samples(source, *moved, margin, cpu)
        total.set(total.get() + values.unless((columns <= i.to(FLOAT)) | (rows <= j.to(FLOAT)), 0))
    return total.get() / (columns * rows)


def _samples(source: Source, x: Value, y: Value, margin: Value, cpu: Instructions | None) -> Value:
    taps, values = Taps.at(x, y), Variable(x)
    inside = by_pixel = source.layout.holds(taps.left, taps.top, 4, 4)
    if cpu:
        assert isinstance(source, PackedSource)
        windows, fit = windows_around(source, taps)
        with when(fit, likely=True):
            values.set(in_floats(cpu, source, windows, 5))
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
