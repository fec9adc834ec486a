"""The fast path. Neighbouring pixels nearly always read from one window of the source, 16 bytes wide and a few rows
high. So each 16 bytes of a vector need one load per row, and byte shuffles hand every pixel its own samples."""

from typing import NamedTuple

from streamcorrect.jit import BYTE, FLOAT, INT, SHORT, Value
from streamcorrect.warp.kernel.bicubic import Taps, dot, weights
from streamcorrect.warp.kernel.instructions import Instructions
from streamcorrect.warp.kernel.planes import PackedSource

DEEPEST = 4095  # deeper samples need finer weights than 16 bits hold
FLOATS_A_WINDOW = 4
_ONE = 1 << 14  # a weight of 1, in fixed point


class Windows(NamedTuple):
    """The windows from which one vector of pixels reads."""

    addresses: list[Value]
    right: Value  # each lane's place in its window
    lower: Value
    across: Value  # the fractional parts of that place, as floats or unsigned shorts
    down: Value

    def read(self, source: PackedSource, count: int) -> list[Value]:
        stride = source.layout.stride
        (self.addresses[0] + stride * (count + 2)).prefetch()
        return [source.windows([at + stride * row for at in self.addresses]) for row in range(count)]

    def own(self, rows: list[Value]) -> list[Value]:
        """Select each lane's own four rows from the window's five or seven."""
        while spare := len(rows) - 4:
            step = (spare + 1) // 2
            stays = (self.lower & step).equals(0)
            rows = [below.unless(stays, above) for above, below in zip(rows, rows[step:], strict=False)]
        return rows


def windows_around(source: PackedSource, taps: Taps) -> tuple[Windows, Value]:
    """Return windows of five rows around the taps, and whether they lie in the source and hold every lane's samples."""
    firsts = [lane - lane % FLOATS_A_WINDOW for lane in range(taps.left.lanes)]
    lasts, columns = [first + FLOATS_A_WINDOW - 1 for first in firsts], 128 // source.packing.bits
    left, top = taps.left.pick(firsts), taps.top.pick(firsts).at_most(taps.top.pick(lasts))
    right, lower = taps.left - left, taps.top - top
    addresses = [source.address(left[lane], top[lane]) for lane in firsts[::FLOATS_A_WINDOW]]
    fit = (right.within(columns - 3) & lower.within(2)).all() & source.layout.holds(left, top, columns, 5)
    return Windows(addresses, right, lower, taps.across, taps.down), fit


def in_floats(cpu: Instructions, source: PackedSource, windows: Windows, rows: int) -> Value:
    """Interpolate four pixels per window, from samples of up to 12 bits, and return floats."""
    # Shuffles that widen a pixel's first two samples, then its last two, to pairs of 16-bit numbers.
    step, first = (0x00010001, 0x80018000 - (1 << 32)) if source.packing.bits == 8 else (0x02020202, 0x03020100)
    shuffles = [windows.right * step + (first + skipped * step) for skipped in (0, 2)]
    w0, _, w2, w3 = (weight.to(INT) for weight in weights(windows.across, _ONE))
    pairs = [(low & 0xFFFF) | (high << 16) for low, high in ((w0, _ONE - w0 - w2 - w3), (w2, w3))]

    def filtered(row: Value) -> Value:
        factors = [
            (_shorts(cpu, row, shuffle), pair.reread(SHORT, 2 * pair.lanes))
            for shuffle, pair in zip(shuffles, pairs, strict=True)
        ]
        return cpu.pair_sums(factors).to(FLOAT)

    return dot(windows.own([filtered(row) for row in windows.read(source, rows)]), weights(windows.down, 1 / _ONE))


def in_shorts(cpu: Instructions, source: PackedSource, windows: Windows, rows: int) -> Value:
    """Interpolate eight 8-bit pixels per window, in 16-bit arithmetic. The error before rounding is 0.1 of a code."""
    shuffles = [(windows.right << 8) + (tap << 8 | 0x80) for tap in range(4)]  # each yields a sample times 256
    across, down = _magnitudes(cpu, windows.across), _magnitudes(cpu, windows.down)

    def filtered(row: Value) -> Value:  # the result is (value - 128) * 128
        signed = row ^ -128
        return _weighted(cpu, [_shorts(cpu, signed, shuffle) for shuffle in shuffles], across)

    total = _weighted(cpu, windows.own([filtered(row) for row in windows.read(source, rows)]), down)  # scaled by 64
    return cpu.times(total, total.like(1 << 9)).at_least(-128).at_most(127).to(BYTE) ^ -128


def _magnitudes(cpu: Instructions, fraction: Value) -> list[Value]:
    """Return the magnitudes of the four Catmull-Rom weights. With h = t(1 - t)/2 and g = ht, the first is h - g, the
    third t - h + 3g and the fourth g. The second makes the signed weights sum to 1."""
    t = fraction >> 1
    h = (t - cpu.times(t, t)) >> 2
    g = cpu.times(h, t)
    third = (fraction >> 2) - (h - g) + (g + g)
    return [h - g, h + _ONE - third, third, g]


def _weighted(cpu: Instructions, samples: list[Value], magnitudes: list[Value]) -> Value:
    """Return half of the samples' weighted sum. The first and last weights are negative."""
    terms = [cpu.times(sample, weight) for sample, weight in zip(samples, magnitudes, strict=True)]
    return (terms[1] + terms[2]) - (terms[0] + terms[3])


def _shorts(cpu: Instructions, row: Value, shuffle: Value) -> Value:
    return cpu.shuffled(row, shuffle.reread(BYTE, row.lanes)).reread(SHORT, row.lanes // 2)
