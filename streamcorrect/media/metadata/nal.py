"""The NAL units of which H.264 and HEVC packets are made."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

CODECS = ("h264", "hevc")
_START_CODE = b"\0\0\1"
# Pictures, parameter sets and delimiters. HEVC's last two are Dolby Vision's.
_PICTURE_UNITS = {"h264": {*range(1, 6), *range(7, 12), *range(13, 16), *range(19, 22)}, "hevc": {*range(38), 62, 63}}
_SEI_UNITS = {"h264": (6,), "hevc": (39, 40)}
_SEQUENCE_PARAMETERS = {"h264": 7, "hevc": 33}
_MESSAGE_HEADER = re.compile(rb"(\xff*[^\xff])(\xff*[^\xff])")  # its kind and its length, each a sum of bytes


class Message(NamedTuple):
    """An SEI message."""

    kind: int
    payload: bytes


@dataclass(frozen=True)
class Framing:
    """How a track's packets hold their units: each after a length of so many bytes or, with 0, after a start code."""

    codec: str
    length_size: int = 0

    @classmethod
    def of(cls, codec: str, extradata: bytes | None) -> "Framing":
        if not extradata or extradata.startswith((_START_CODE, b"\0" + _START_CODE)):
            return cls(codec)
        return cls(codec, 1 + (int.from_bytes(extradata[4:5] if codec == "h264" else extradata[21:22]) & 3))

    def units(self, packet: bytes) -> list[bytes]:
        """Bytes that belong to no whole unit are left out."""
        if not self.length_size:
            return [unit for piece in packet.split(_START_CODE)[1:] if (unit := piece.rstrip(b"\0"))]
        units, end = [], 0
        while (start := end + self.length_size) < (end := start + int.from_bytes(packet[end:start])) <= len(packet):
            units.append(packet[start:end])
        return units

    def packet(self, units: Iterable[bytes]) -> bytes:
        if self.length_size:
            return b"".join(len(unit).to_bytes(self.length_size) + unit for unit in units)
        return b"".join(b"\0" + _START_CODE + unit for unit in units)

    def is_slice(self, unit: bytes) -> bool:
        return self._type(unit) <= (5 if self.codec == "h264" else 31)

    def is_picture_data(self, unit: bytes) -> bool:
        return self._type(unit) in _PICTURE_UNITS[self.codec]

    def is_sei(self, unit: bytes) -> bool:
        return self._type(unit) in _SEI_UNITS[self.codec]

    def sequence_parameters(self, packet: bytes) -> set[bytes]:
        return {unit for unit in self.units(packet) if self._type(unit) == _SEQUENCE_PARAMETERS[self.codec]}

    def header(self, unit: bytes) -> bytes:
        return unit[: 1 if self.codec == "h264" else 2]

    def messages(self, unit: bytes) -> list[Message]:
        """The messages of an SEI unit, as far as they are whole."""
        body, messages, end = unit[len(self.header(unit)) :].replace(b"\0\0\3", b"\0\0"), [], 0
        while found := _MESSAGE_HEADER.match(body, end):
            if (end := found.end() + sum(found[2])) > len(body):
                break
            messages.append(Message(sum(found[1]), body[found.end() : end]))
        return messages

    def with_messages(self, packet: bytes, messages: list[Message]) -> bytes:
        """The packet with the messages added before its first slice."""
        units = self.units(packet)
        if (first := next((index for index, unit in enumerate(units) if self.is_slice(unit)), None)) is None:
            return packet
        header = b"\x06" if self.codec == "h264" else b"\x4e" + units[first][1:2]
        units[first:first] = [sei_unit(header, [message]) for message in messages]
        return self.packet(units)

    def _type(self, unit: bytes) -> int:
        return unit[0] & 0x1F if self.codec == "h264" else unit[0] >> 1 & 0x3F


def sei_unit(header: bytes, messages: list[Message]) -> bytes:
    body = b"".join(_in_255s(kind) + _in_255s(len(payload)) + payload for kind, payload in messages) + b"\x80"
    return header + re.sub(b"\0\0(?=[\0-\3])", b"\0\0\3", body)


def _in_255s(number: int) -> bytes:
    whole, rest = divmod(number, 255)
    return bytes([*[255] * whole, rest])
