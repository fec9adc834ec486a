"""Bicubic samples with AVX2. Neighbouring pixels nearly always read from one 16-byte window of a few rows, so each
half of a vector needs one load a row, and byte shuffles hand every pixel its own samples."""

from typing import NamedTuple

from streamcorrect.warp.kernel.bicubic import LANES, Source, Taps, dot, weights
from streamcorrect.warp.kernel.jit import BYTE, FLOAT, INT, SHORT, Value, vector

DEEPEST = 4095  # deeper samples need finer weights than 16 bits hold
_ONE = 1 << 14  # of a weight


class Windows(NamedTuple):
    """The two windows of a vector of pixels."""

    first: Value  # their addresses
    second: Value
    right: Value  # each lane's place in its window
    lower: Value
    across: Value  # and its fractions: floats, or shorts without a sign
    down: Value

    def read(self, source: Source, count: int) -> list[Value]:
        (self.first + source.stride * (count + 2)).prefetch()
        halves = [
            [(at + source.stride * row).load(BYTE, 16) for at in (self.first, self.second)] for row in range(count)
        ]
        return [first.pick(range(32), second) for first, second in halves]

    def own(self, rows: list[Value]) -> list[Value]:
        """Each lane's four, of five rows or seven."""
        while spare := len(rows) - 4:
            step = (spare + 1) // 2
            stays = (self.lower & step).equals(0)
            rows = [below.unless(stays, above) for above, below in zip(rows, rows[step:], strict=False)]
        return rows


def windows_around(source: Source, taps: Taps) -> tuple[Windows, Value]:
    """Windows of five rows, and whether they lie in the source and hold every lane's samples."""
    firsts, lasts, columns = [0] * 4 + [4] * 4, [3] * 4 + [7] * 4, 128 // source.bits
    left, top = taps.left.pick(firsts), taps.top.pick(firsts).at_most(taps.top.pick(lasts))
    right, lower = taps.left - left, taps.top - top
    first, second = (source.address(left[lane], top[lane]) for lane in (0, 4))
    fit = (right.within(columns - 3) & lower.within(2)).all() & source.holds(left, top, columns, 5)
    return Windows(first, second, right, lower, taps.across, taps.down), fit


def eight(source: Source, windows: Windows, rows: int) -> Value:
    """Eight samples of up to 12 bits, as floats."""
    # Shuffles that widen a pixel's first two samples, then its last two, to pairs of 16-bit numbers.
    step, first = (0x00010001, 0x80018000 - (1 << 32)) if source.bits == 8 else (0x02020202, 0x03020100)
    shuffles = [windows.right * step + (first + skipped * step) for skipped in (0, 2)]
    w0, _, w2, w3 = (weight.to(INT) for weight in weights(windows.across, _ONE))
    pairs = [(low & 0xFFFF) | (high << 16) for low, high in ((w0, _ONE - w0 - w2 - w3), (w2, w3))]

    def filtered(row: Value) -> Value:
        front, back = (
            _shuffled(row, shuffle).call("x86.avx2.pmadd.wd", pair.reread(SHORT, 16), result=vector(INT, LANES))
            for shuffle, pair in zip(shuffles, pairs, strict=True)
        )
        return (front + back).to(FLOAT)

    return dot(windows.own([filtered(row) for row in windows.read(source, rows)]), weights(windows.down, 1 / _ONE))


def sixteen(source: Source, windows: Windows, rows: int) -> Value:
    """Sixteen bytes, in 16-bit arithmetic throughout. Before rounding it errs by a tenth of a code."""
    shuffles = [(windows.right << 8) + (tap << 8 | 0x80) for tap in range(4)]  # to a sample, times 256
    across, down = _sizes(windows.across), _sizes(windows.down)

    def filtered(row: Value) -> Value:  # times 64
        return _signed_sum([_high_half(_shuffled(row, shuffles[tap]), across[tap]) for tap in range(4)])

    own = windows.own([filtered(row) for row in windows.read(source, rows)])
    total = _signed_sum([times(row, size) for row, size in zip(own, down, strict=True)])  # times 32
    return times(total, total.like(1 << 10)).at_least(0).at_most(255).to(BYTE)


def _sizes(fraction: Value) -> list[Value]:
    """The weights without their signs. With h = t(1 - t)/2 and g = ht they are h - g, the rest, t - h + 3g and g."""
    t = fraction >> 1
    h = (t - times(t, t)) >> 2
    g = times(h, t)
    third = (fraction >> 2) - (h - g) + (g + g)
    return [h - g, h + _ONE - third, third, g]


def _signed_sum(terms: list[Value]) -> Value:
    return (terms[1] + terms[2]) - (terms[0] + terms[3])


def _shuffled(window: Value, shuffle: Value) -> Value:
    return window.call("x86.avx2.pshuf.b", shuffle.reread(BYTE, 32)).reread(SHORT, 16)


def times(a: Value, b: Value) -> Value:
    """a·b / 2¹⁵, rounded."""
    return a.call("x86.avx2.pmul.hr.sw", b)


def _high_half(a: Value, b: Value) -> Value:
    """a·b / 2¹⁶, unsigned."""
    return a.call("x86.avx2.pmulhu.w", b)
