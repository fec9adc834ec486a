"""Protocol Buffers messages read without a schema, which DJI and Insta360 do not ship in their files."""

import struct

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet


class Message:
    """Fields go by number. One that is absent, damaged or of another type reads as empty or zero."""

    def __init__(self, data: bytes) -> None:
        try:
            self._fields = {field.field_number: field.data for field in UnknownFieldSet(Empty.FromString(data))}
        except DecodeError:
            self._fields = {}

    def __getitem__(self, number: int) -> "Message":
        return Message(self._bytes(number))

    def text(self, number: int) -> str:
        return "".join(filter(str.isprintable, self._bytes(number).decode(errors="ignore"))).strip()

    def integer(self, number: int) -> int:
        value = self._fields.get(number)
        return value if isinstance(value, int) else 0

    def real(self, number: int) -> float:
        return struct.unpack("<f", struct.pack("<I", self.integer(number) & 0xFFFFFFFF))[0]

    def reals(self, number: int) -> tuple[float, ...]:
        packed = self._bytes(number)
        return struct.unpack_from(f"<{len(packed) // 4}f", packed)

    def _bytes(self, number: int) -> bytes:
        value = self._fields.get(number)
        return value if isinstance(value, bytes) else b""
