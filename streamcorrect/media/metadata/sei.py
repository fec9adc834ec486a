"""What travels inside H.264 and HEVC frames, as SEI messages: captions, AVCHD's date, and our own comment."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

import av
from av.sidedata.sidedata import SideDataContainer

CODECS = ("h264", "hevc")
_REGISTERED, _UNREGISTERED = 4, 5
_AVCHD = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM"
_OUR_COMMENT = bytes.fromhex("6b1f3c52a7d94e08b5c1924de07a3f16")
_CAPTIONS = b"\xb5\x00\x31GA94\x03"  # ATSC A/53
_MOST_CAPTION_BYTES = 3 * 31
_AVCHD_MAKERS = {0x0103: "Panasonic", 0x0108: "Sony", 0x1011: "Canon", 0x1104: "JVC"}

SideData = list[tuple[str, bytes]]  # each with FFmpeg's name for its kind


class Message(NamedTuple):
    kind: int
    payload: bytes


def side_data_of(frame: av.VideoFrame) -> SideData:
    """`frame.side_data` would tie the frame into a cycle, and its pixels would wait for the garbage collector."""
    return [(entry.type.name, bytes(entry)) for entry in SideDataContainer(frame)[:]]  # type: ignore[call-arg]


def messages_in(side_data: SideData) -> Iterator[Message]:
    """Those that stay true of the corrected frame."""
    for kind, data in side_data:
        if kind == "A53_CC":
            for start in range(0, len(data), _MOST_CAPTION_BYTES):
                part = data[start : start + _MOST_CAPTION_BYTES]
                yield Message(_REGISTERED, _CAPTIONS + bytes([0x40 | len(part) // 3, 0xFF]) + part + b"\xff")
        elif is_avchd(data):
            yield Message(_UNREGISTERED, data)


def is_avchd(data: bytes) -> bool:
    return data.startswith(_AVCHD)


def comment_message(comment: str) -> Message:
    """For MPEG-TS, which has no tags."""
    return Message(_UNREGISTERED, _OUR_COMMENT + comment.encode(errors="replace"))


def tags_in(side_data: SideData) -> dict[str, str]:
    tags = {}
    for _, data in side_data:
        if data.startswith(_OUR_COMMENT):
            tags["comment"] = data.removeprefix(_OUR_COMMENT).decode(errors="replace")
        elif is_avchd(data):
            tags |= _avchd_tags(data[len(_AVCHD) + 1 :])
    return tags


def with_messages(frame: bytes, messages: list[Message], codec: str) -> bytes:
    """An encoded frame, in Annex B, with the messages before its first slice."""
    for start in re.finditer(b"\0\0\1", frame):
        header = frame[start.end() : start.end() + 2]
        if header[0] & 0x1F <= 5 if codec == "h264" else header[0] >> 1 < 32:
            own_header = b"\x06" if codec == "h264" else b"\x4e" + header[1:]
            units = b"".join(b"\0\0\1" + own_header + _escaped(message) for message in messages)
            return frame[: start.start()] + units + frame[start.start() :]
    return frame


def _escaped(message: Message) -> bytes:
    whole, rest = divmod(len(message.payload), 255)
    body = bytes([message.kind, *[255] * whole, rest]) + message.payload + b"\x80"
    return re.sub(b"\0\0(?=[\0-\3])", b"\0\0\3", body)


def _avchd_tags(table: bytes) -> dict[str, str]:
    """Each entry is a number and four bytes. Dates are in binary-coded decimal."""
    entries = {table[start]: table[start + 1 : start + 5] for start in range(0, len(table) - 4, 5)}
    tags = {}
    with suppress(KeyError, ValueError):
        zone, digits = entries[0x18][0], (entries[0x18][1:] + entries[0x19]).hex()
        offset = timedelta(minutes=30 * (zone & 0x1F)) * (-1 if zone & 0x20 else 1)
        tags["creation_time"] = datetime.strptime(digits, "%Y%m%d%H%M%S").replace(tzinfo=timezone(offset)).isoformat()
    if maker := _AVCHD_MAKERS.get(int.from_bytes(entries.get(0xE0, b"")[:2])):
        tags["make"] = maker
    if model := b"".join(entries.get(number, b"") for number in (0xE4, 0xE5, 0xE6)).strip(b"\0 "):
        tags["model"] = model.decode("latin-1")
    return tags
