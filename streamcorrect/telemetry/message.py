"""Protocol Buffers messages read without a schema, which DJI and Insta360 do not ship in their files."""

import struct
from contextlib import suppress

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet


class Message:
    """Fields go by number. One that is absent, damaged or of another type reads as empty or zero."""

    def __init__(self, data: bytes) -> None:
        self._fields: dict[int, list[object]] = {}
        with suppress(DecodeError):
            for field in UnknownFieldSet(Empty.FromString(data)):
                self._fields.setdefault(field.field_number, []).append(field.data)

    def __getitem__(self, number: int) -> "Message":
        return Message(self._bytes(number))

    def repeated(self, number: int) -> list[bytes]:
        """Every message in a repeated field, unparsed."""
        return [value for value in self._fields.get(number, ()) if isinstance(value, bytes)]

    def text(self, number: int) -> str:
        return "".join(filter(str.isprintable, self._bytes(number).decode(errors="ignore"))).strip()

    def integer(self, number: int) -> int:
        value = self._fields.get(number, [None])[-1]
        return value if isinstance(value, int) else 0

    def real(self, number: int) -> float:
        return struct.unpack("<f", struct.pack("<I", self.integer(number) & 0xFFFFFFFF))[0]

    def double(self, number: int) -> float:
        return float(struct.unpack("<d", struct.pack("<Q", self.integer(number)))[0])

    def reals(self, number: int) -> tuple[float, ...]:
        packed = self._bytes(number)
        return struct.unpack_from(f"<{len(packed) // 4}f", packed)

    def _bytes(self, number: int) -> bytes:
        value = self._fields.get(number, [None])[-1]
        return value if isinstance(value, bytes) else b""
