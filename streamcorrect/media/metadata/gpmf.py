"""The records of GPMF, the format of a GoPro's telemetry and of its description of itself."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

HEADER = struct.Struct(">4sBBH")
_DEEPEST_NESTING = 8


class Record(NamedTuple):
    key: bytes
    kind: int  # a letter for the type of its values, or 0 if it holds further records
    item_size: int
    start: int  # of its body, which follows its header
    end: int


def walk(data: bytes, start: int = 0, end: int | None = None, depth: int = 0) -> Iterator[Record]:
    """Yield every record in order, a nest before its contents. A damaged record ends the nest that it is in."""
    end = len(data) if end is None else end
    while start + HEADER.size <= end:
        key, kind, item_size, repeat = HEADER.unpack_from(data, start)
        body, length = start + HEADER.size, item_size * repeat
        if not key.isalnum() or body + length > end:
            return
        yield Record(key, kind, item_size, body, body + length)
        if kind == 0 and depth < _DEEPEST_NESTING:
            yield from walk(data, body, body + length, depth + 1)
        start = body + length + -length % 4
