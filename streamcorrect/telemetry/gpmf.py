"""The two nested formats in which a GoPro describes itself: MP4 boxes, and GPMF records inside one of them."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

LARGEST_BOX = 4 << 20  # bytes that we read of one user-data box
DEEPEST_NESTING = 8
_MOST_BOXES = 100_000
_NUMBER_FORMATS = dict(zip(b"bBsSlLjJfd", "bBhHiIqQfd", strict=True))

Value = tuple[str, ...] | tuple[float, ...]


def user_data(file: BinaryIO, wanted: set[bytes]) -> dict[bytes, bytes]:
    """The wanted boxes of `moov/udta`. Any other kind of file has none."""
    found = {}
    for moov in _boxes(file, 0, file.seek(0, 2), {b"moov"}):
        for udta in _boxes(file, moov[1], moov[2], {b"udta"}):
            for kind, start, end in _boxes(file, udta[1], udta[2], wanted):
                if end - start <= LARGEST_BOX:
                    file.seek(start)
                    found[kind] = file.read(end - start)
        break
    return found


def _boxes(file: BinaryIO, start: int, end: int, kinds: set[bytes]) -> Iterator[tuple[bytes, int, int]]:
    for _ in range(_MOST_BOXES):
        file.seek(start)
        header = file.read(16)
        if end - start < 8 or len(header) < 8:
            return
        (size, kind), body = struct.unpack(">I4s", header[:8]), start + 8
        if size == 1:
            size, body = int.from_bytes(header[8:]), start + 16
        stop = start + size if size else end
        if not body <= stop <= end:
            return
        if kind in kinds:
            yield kind, body, stop
        start = stop


def records(data: bytes, depth: int = 0) -> Iterator[tuple[str, Value]]:
    """Every text or number record, in order, however nested; it ends quietly at the first that is damaged."""
    offset = 0
    while offset + 8 <= len(data):
        key, kind, size, repeat = struct.unpack_from(">4sBBH", data, offset)
        body = data[offset + 8 : offset + 8 + size * repeat]
        if not key.isalnum() or len(body) < size * repeat:
            return
        offset += 8 + (size * repeat + 3) // 4 * 4
        if kind == 0 and depth < DEEPEST_NESTING:
            yield from records(body, depth + 1)
        elif kind in b"cF" and body:
            items = [body] if size == 1 else [body[i : i + size] for i in range(0, len(body), size)]
            yield key.decode(), tuple(item.decode("latin-1").strip("\0 ") for item in items)
        elif kind in _NUMBER_FORMATS and body:
            number = _NUMBER_FORMATS[kind]
            yield key.decode(), struct.unpack_from(f">{len(body) // struct.calcsize('>' + number)}{number}", body)
