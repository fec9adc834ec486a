"""Bicubic samples with AVX2. Neighbouring pixels nearly always read from one 16-byte window of a few rows, so each
half of a vector needs one load a row, and byte shuffles hand every pixel its own samples."""

from typing import NamedTuple

from streamcorrect.warp.bicubic import LANES, Source, Taps, dot, weights
from streamcorrect.warp.jit import BYTE, FLOAT, INT, SHORT, Value, vector

DEEPEST = 4095  # deeper samples need finer weights than 16 bits hold
SAVED_BYTES = 160  # of `Windows`
_ONE = 1 << 14  # of a weight


class Windows(NamedTuple):
    """The two windows of a vector of taps."""

    right: Value  # each lane's place in its window
    lower: Value
    across: Value  # and its fractions
    down: Value
    first: Value  # the windows' addresses
    second: Value
    rows: Value  # how many they need: the fewest of those offered, or 0 if none will do

    @classmethod
    def around(cls, source: Source, taps: Taps, offered: tuple[int, ...]) -> "Windows":
        half, columns, rows = taps.left.lanes // 2, 128 // source.bits, source.origin.like(0)
        firsts, lasts = ([lane] * half + [half + lane] * half for lane in (0, half - 1))
        left, top = taps.left.pick(firsts), taps.top.pick(firsts).at_most(taps.top.pick(lasts))
        right, lower = taps.left - left, taps.top - top
        for count in sorted(offered, reverse=True):
            fit = right.within(columns - 3) & lower.within(count - 3) & source.holds(left, top, columns, count)
            rows = rows.unless(fit.all(), count)
        first, second = (source.address(left[lane].to(INT), top[lane].to(INT)) for lane in (0, half))
        return cls(right, lower, taps.across, taps.down, first, second, rows)

    def save(self, address: Value) -> None:
        for value, offset in zip(self, _OFFSETS, strict=True):
            (address + offset).store(value)

    def as_saved(self, address: Value) -> "Windows":
        """Others of the same kinds."""
        return Windows(*((address + at).load(like.kind, like.lanes) for like, at in zip(self, _OFFSETS, strict=True)))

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


_OFFSETS = (0, 32, 64, 96, 128, 136, 144)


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


def short_taps(xs: list[Value], ys: list[Value]) -> Taps:
    """Of two vectors of positions, in sixteen lanes of 16 bits."""
    (across, column), (down, row) = _fixed_point(*xs), _fixed_point(*ys)
    return Taps(column - 1, row - 1, across, down)


def sixteen(source: Source, windows: Windows, rows: int) -> Value:
    """Sixteen bytes for `short_taps`, in 16-bit arithmetic throughout. Before rounding it errs by a tenth of a code."""
    shuffles = [(windows.right << 8) + (tap << 8 | 0x80) for tap in range(4)]  # to a sample, times 256
    across, down = _sizes(windows.across), _sizes(windows.down)

    def filtered(row: Value) -> Value:  # times 64
        return _signed_sum([_high_half(_shuffled(row, shuffles[tap]), across[tap]) for tap in range(4)])

    own = windows.own([filtered(row) for row in windows.read(source, rows)])
    total = _signed_sum([_times(row, size) for row, size in zip(own, down, strict=True)])  # times 32
    return _times(total, total.like(1 << 10)).at_least(0).at_most(255).to(BYTE)


def _fixed_point(first: Value, second: Value) -> tuple[Value, Value]:
    """Sixteen floats' fractions, as unsigned shorts, and their floors."""
    low, high = ((half * 65536).to(INT).reread(SHORT, 16) for half in (first, second))
    return low.pick(range(0, 32, 2), high), low.pick(range(1, 32, 2), high)


def _sizes(fraction: Value) -> list[Value]:
    """The weights without their signs. With h = t(1 - t)/2 and g = ht they are h - g, the rest, t - h + 3g and g."""
    t = fraction >> 1
    h = (t - _times(t, t)) >> 2
    g = _times(h, t)
    third = (fraction >> 2) - (h - g) + (g + g)
    return [h - g, h + _ONE - third, third, g]


def _signed_sum(terms: list[Value]) -> Value:
    return (terms[1] + terms[2]) - (terms[0] + terms[3])


def _shuffled(window: Value, shuffle: Value) -> Value:
    return window.call("x86.avx2.pshuf.b", shuffle.reread(BYTE, 32)).reread(SHORT, 16)


def _times(a: Value, b: Value) -> Value:
    """a·b / 2¹⁵, rounded."""
    return a.call("x86.avx2.pmul.hr.sw", b)


def _high_half(a: Value, b: Value) -> Value:
    """a·b / 2¹⁶, unsigned."""
    return a.call("x86.avx2.pmulhu.w", b)
