"""How a kernel reads and writes a plane's samples."""

from dataclasses import dataclass
from typing import NamedTuple

from llvmlite import ir

from streamcorrect.jit import BYTE, FLOAT, INT, LONG, Value, joined
from streamcorrect.warp.packing import Packing


class Layout(NamedTuple):
    """How a plane lies in memory."""

    stride: Value  # bytes to the next row
    pitch: Value | int  # and to the next column
    width: Value
    height: Value

    def offset(self, column: Value, row: Value) -> Value:
        return row * self.stride.to(INT) + column * self.pitch

    def holds(self, left: Value, top: Value, columns: int, rows: int) -> Value:
        """Whether every block of `columns` by `rows` samples, with its corner at `left` and `top`, is inside the
        plane."""
        across, down = (self.width - (columns - 1)).at_least(0), (self.height - (rows - 1)).at_least(0)
        return (left.within(across) & top.within(down)).all()


@dataclass(frozen=True)
class Source:
    """A plane that is read one sample at a time, as a GPU's thread does."""

    layout: Layout
    origin: Value
    black: Value
    kind: ir.Type

    def codes(self, offsets: Value) -> Value:
        """Return the samples at these offsets, as floats."""
        samples = self.origin.gather(self.kind, offsets)
        return samples if self.kind == FLOAT else samples.to(INT, signed=False).to(FLOAT)

    def four_codes(self, corners: Value, row: int) -> list[Value]:
        """Return the four samples that begin `row` rows below each corner."""
        return [self.codes(corners + self.layout.offset(corners.like(tap), corners.like(row))) for tap in range(4)]


@dataclass(frozen=True)
class PackedSource(Source):
    """A plane that is read in words, and then unpacked. Its `kind` holds one sample of each channel, and its `origin`
    is the first channel's, so that no word reaches past the end of a row."""

    packing: Packing
    shift: Value  # from the bottom of such a word to this plane's code

    def codes(self, offsets: Value) -> Value:
        return self._unpacked(self.origin.gather(self.kind, offsets).to(INT, signed=False), 0)

    def four_codes(self, corners: Value, row: int) -> list[Value]:
        line, pitch = self.origin + self.layout.stride * row, self.packing.pitch
        words = [(line + skip).gather(INT, corners) for skip in range(0, 4 * pitch, 4)]
        return [self._unpacked(word, skip) for word in words for skip in range(0, 32, 8 * pitch)]

    def windows(self, addresses: list[Value]) -> Value:
        """Return 16 bytes of codes from each address, as a plane with no other channel or spare bits would hold."""
        words = joined([at.load(self.kind, 16 // self.packing.size) for at in addresses])
        return (words >> self.shift.to(self.kind)).to(ir.IntType(self.packing.bits)).reread(BYTE, 16 * len(addresses))

    def address(self, column: Value, row: Value) -> Value:
        return self.layout.offset(column, row).to(LONG) + self.origin

    def _unpacked(self, words: Value, skipped: int) -> Value:
        return ((words >> self.shift + skipped) & (1 << self.packing.bits - self.packing.spare) - 1).to(FLOAT)


def packed_source(layout: Layout, address: Value, black: Value, packing: Packing, plane: Value) -> PackedSource:
    """Describe the `plane`th of a group, which begins at `address`."""
    channel = channel_of(packing, plane)
    origin, shift = address - channel * packing.size, channel.to(INT) * packing.bits + packing.spare
    return PackedSource(layout, origin, black, ir.IntType(8 * packing.pitch), packing, shift)


def channel_of(packing: Packing, plane: Value) -> Value:
    return plane & packing.channels - 1


def store_packed(address: Value, codes: Value, packing: Packing, channel: Value) -> None:
    """Store a vector of codes, from the address of the first channel. The earlier channels are kept."""
    kind = ir.IntType(8 * packing.pitch)
    below = (channel * packing.bits).to(kind)
    words = codes.to(kind, signed=False) << below + packing.spare
    if packing.channels > 1:
        words |= address.load(kind, codes.lanes) & (below.like(1) << below) - 1
    address.store(words)


def rounded(values: Value, peak: Value) -> Value:
    """Return the nearest codes."""
    return (values + 0.5).at_least(0).at_most(peak.to(FLOAT)).to(INT)
