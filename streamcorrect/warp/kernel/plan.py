"""Places the windows of a whole band at once. Placing them for each vector of pixels would cost as much as sampling.

Within a band, every position is linear in the row. So a window's corner can move in a straight line too, from the least
of its pixels' positions on the upper row to the least on the lower. A window that suits both rows then suits every row
between them.
"""

from collections.abc import Iterator

from streamcorrect.jit import BYTE, FLOAT, INT, LONG, SHORT, Value, counting
from streamcorrect.warp.kernel.band import Band
from streamcorrect.warp.kernel.instructions import Instructions
from streamcorrect.warp.kernel.planes import Layout, PackedSource
from streamcorrect.warp.kernel.windows import FLOATS_A_WINDOW, Windows, in_floats, in_shorts

_FRACTION_BITS = 12  # fixed-point precision of a pixel's place in its window, when that is held in a short
_SLACK, _FARTHEST = 0.01, 1 << 15  # pixels: the rounding error allowed for, and the largest position for which it holds


class Plan:
    """The windows of the current band. Each group of `span` pixels has one vector of windows. Each pair of scratch
    lines is x and y."""

    def __init__(self, cpu: Instructions, source: Layout, bits: int, width: Value, lines: Iterator[Value]) -> None:
        self._source, self._bits, self._width, self._in_shorts = source, bits, width, bits == 8
        self._cpu, self._lanes = cpu, cpu.windows * FLOATS_A_WINDOW
        self.span = 2 * self._lanes if self._in_shorts else self._lanes
        self.row_counts = (5, 7) if self._in_shorts else (5,)
        self._pixels_a_window = self.span // cpu.windows
        # Each window's corner and each pixel's place in its window, on the upper row, with their changes to the lower.
        self._corners, self._corner_drops, self._places, self._place_drops = (
            [next(lines), next(lines)] for _ in range(4)
        )
        # The corners' fractional parts and the pixels' places, on the current row.
        self._fractions, self._row_places = ([next(lines), next(lines)] for _ in range(2))
        self._rows_needed, self._offsets = next(lines), next(lines)

    def fill(self, band: Band) -> None:
        source, columns = self._source, 128 // self._bits
        with counting(0, self._width, self.span) as start:
            ends = zip(band.positions(start, 0.0, self.span), band.positions(start, 1.0, self.span), strict=True)
            (x_reach, x_low, x_high), (y_reach, y_low, y_high) = (self._split(*each, start) for each in enumerate(ends))
            usable = _fits(x_reach, x_low, x_high, columns, source.width)
            for lane in range(0, self.span, self._lanes):
                usable &= band.is_plain(start + lane)
            rows = start.like(0)
            for count in reversed(self.row_counts):
                rows = rows.unless(usable & _fits(y_reach, y_low, y_high, count, source.height), count)
            (self._rows_needed + start).store(rows.to(BYTE))

    def _split(self, axis: int, ends: tuple[Value, Value], start: Value) -> tuple[Value, Value, Value]:
        """Split positions into corners and places, and store both. Return the farthest places, and the least and
        greatest corners."""
        corners = [self._least(positions) for positions in ends]
        places = [positions - corner for positions, corner in zip(ends, corners, strict=True)]
        upper, lower = (corner.pick(range(0, self.span, self._pixels_a_window)) for corner in corners)
        self._of_window(self._corners[axis], start).store(upper)
        self._of_window(self._corner_drops[axis], start).store(lower - upper)
        first, last = ((p * (1 << _FRACTION_BITS) + 0.5).to(INT).to(SHORT) if self._in_shorts else p for p in places)
        self._of_pixel(self._places[axis], start).store(first)
        self._of_pixel(self._place_drops[axis], start).store(last - first)
        change = places[1] - places[0]
        is_sound = (change < 7) & (change > -7)  # the change fits in a short, and is not NaN
        return places[0].at_least(places[1]).unless(~is_sound, _FARTHEST), upper.at_most(lower), upper.at_least(lower)

    def _least(self, values: Value) -> Value:
        """Return each window's least value, repeated in all of that window's lanes."""
        for bit in range(self._pixels_a_window.bit_length() - 1):
            values = values.at_most(values.pick(lane ^ 1 << bit for lane in range(self.span)))
        return values

    def _of_window(self, line: Value, column: Value) -> Value:
        """Return the address of the four-byte entry in `line` for the window at `column`."""
        return line + (column >> self._pixels_a_window.bit_length() - 3)

    def move_to(self, down: Value) -> None:
        """Place the corners for a row that is a share `down` of the way to the lower one."""
        with counting(0, self._width, self._lanes * self._pixels_a_window) as start:
            floors = []
            for corners, drops, fractions in zip(self._corners, self._corner_drops, self._fractions, strict=True):
                top, drop = (self._of_window(line, start).load(FLOAT, self._lanes) for line in (corners, drops))
                position = drop * down + top
                floors.append(position.to(INT))
                fraction = position - floors[-1].to(FLOAT)
                if self._in_shorts:
                    fraction = (fraction * (1 << _FRACTION_BITS) + 0.5).to(INT) * 0x10001
                self._of_window(fractions, start).store(fraction)
            self._of_window(self._offsets, start).store(self._source.offset(floors[0] - 1, floors[1] - 1))
        # The places have a loop of their own. Otherwise each group's sampling would begin by waiting for them.
        share = (down * 32767 + 0.5).to(INT).to(SHORT)
        window_of_lane = [lane // FLOATS_A_WINDOW for lane in range(self._lanes)]
        with counting(0, self._width, self.span) as start:
            for axis in range(2):
                top, drop = (self._of_pixels(lines[axis], start) for lines in (self._places, self._place_drops))
                fraction = (
                    self._of_window(self._fractions[axis], start).load(FLOAT, self._cpu.windows).pick(window_of_lane)
                )
                moved = self._cpu.times(drop, drop.like(share)) if self._in_shorts else drop * down
                self._of_pixel(self._row_places[axis], start).store(moved + top + fraction.reread(top.kind, self.span))

    def _of_pixel(self, line: Value, column: Value) -> Value:
        """Entries lie close together, so that a row's lines stay in the first-level cache."""
        return line + column * (2 if self._in_shorts else 4)

    def _of_pixels(self, line: Value, start: Value) -> Value:
        return self._of_pixel(line, start).load(SHORT if self._in_shorts else FLOAT, self.span)

    def rows_needed(self, start: Value) -> Value:
        """Return how many source rows a group's windows need, or 0 if windows cannot be used for it."""
        return (self._rows_needed + start).load(BYTE)

    def samples(self, source: PackedSource, start: Value, rows: int) -> Value:
        """Sample a group of pixels. The result is bytes for an 8-bit source, and otherwise floats."""
        offsets = self._of_window(self._offsets, start)
        addresses = [(offsets + 4 * window).load(INT).to(LONG) + source.origin for window in range(self._cpu.windows)]
        (right, across), (lower, down) = (self._parts(self._of_pixels(line, start)) for line in self._row_places)
        windows = Windows(addresses, right, lower, across, down)
        return (in_shorts if self._in_shorts else in_floats)(self._cpu, source, windows, rows)

    def _parts(self, place: Value) -> tuple[Value, Value]:
        """Split a place into its whole and fractional parts."""
        if self._in_shorts:
            return place >> _FRACTION_BITS, place << 16 - _FRACTION_BITS
        return (whole := place.to(INT)), place - whole.to(FLOAT)


def _fits(reach: Value, low: Value, high: Value, length: int, side: Value) -> Value:
    """Whether windows of this `length` hold their pixels' samples, and lie within a `side` of the source."""
    last_corner = (side.at_most(_FARTHEST) - (length - 2)).to(FLOAT) - _SLACK
    return (reach < length - 4 - _SLACK).all() & ((low > 1 + _SLACK) & (high < last_corner)).all()
