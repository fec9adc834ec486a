"""The values in a GoPro's GPMF records, and the boxes of its files that hold them."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

from streamcorrect.media.metadata.boxes import Box
from streamcorrect.media.metadata.gpmf import walk

LARGEST_BOX = 4 << 20  # bytes that we read of one user-data box
_NUMBER_FORMATS = dict(zip(b"bBsSlLjJfd", "bBhHiIqQfd", strict=True))

Value = tuple[str, ...] | tuple[float, ...]


def user_data(file: BinaryIO, wanted: set[bytes]) -> dict[bytes, bytes]:
    """The wanted boxes of an MP4's `moov/udta`. Any other kind of file has none."""
    boxes = (child for udta in Box.whole(file).find(b"moov", b"udta") for child in udta.children())
    return {box.kind: box.read() for box in boxes if box.kind in wanted and box.end - box.body <= LARGEST_BOX}


def records(data: bytes) -> Iterator[tuple[str, Value]]:
    """Yield the key and values of every text or number record that has at least one value, however nested."""
    for key, kind, size, start, end in walk(data):
        if kind in b"cF" and end > start:
            items = [data[start:end]] if size == 1 else [data[at : at + size] for at in range(start, end, size)]
            yield key.decode(), tuple(item.decode("latin-1").strip("\0 ") for item in items)
        elif (number := _NUMBER_FORMATS.get(kind)) and (count := (end - start) // struct.calcsize(f">{number}")):
            yield key.decode(), struct.unpack_from(f">{count}{number}", data, start)
