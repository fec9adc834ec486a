"""What travels inside H.264 and HEVC frames, as SEI messages: captions, AVCHD's date, and our own comment."""

import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta, timezone

import av
from av.sidedata.sidedata import SideDataContainer

from streamcorrect.media.metadata.nal import Framing, Message, sei_unit

_REGISTERED, _UNREGISTERED = 4, 5
_AVCHD = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM"
_OUR_COMMENT = bytes.fromhex("6b1f3c52a7d94e08b5c1924de07a3f16")
_CAPTIONS = b"\xb5\x00\x31GA94\x03"  # ATSC A/53
_MOST_CAPTION_BYTES = 3 * 31
_HVCC_FIELDS = 22  # bytes, before its arrays
_HDR10_PLUS = b"\xb5\x00\x3c\x00\x01\x04"
# These tell how to decode and show the picture: timing, field order, recovery points, film grain, hashes and HDR.
_PICTURE_MESSAGES = {0, 1, 2, 6, 19, 37, 45, 47, 129, 132, 136, 137, 144, 147, 148, 165, 176}
_X264 = bytes.fromhex("dc45e9bde6d948b7962cd820d923eeef")  # its version, by which decoders work round its old faults
_AVCHD_MAKERS = {0x0103: "Panasonic", 0x0108: "Sony", 0x1011: "Canon", 0x1104: "JVC"}

SideData = list[tuple[str, bytes]]  # each with FFmpeg's name for its kind


def side_data_of(frame: av.VideoFrame) -> SideData:
    """Copy the frame's side data. `frame.side_data` would make a reference cycle, and delay freeing the pixels."""
    return [(entry.type.name, bytes(entry)) for entry in SideDataContainer(frame)[:]]  # type: ignore[call-arg]


def messages_in(side_data: SideData) -> Iterator[Message]:
    """Yield the messages that stay true of the corrected frame."""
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
    """MPEG-TS has no tags, so the comment goes into the frames."""
    return Message(_UNREGISTERED, _OUR_COMMENT + comment.encode(errors="replace"))


def tags_in(side_data: SideData) -> dict[str, str]:
    tags = {}
    for _, data in side_data:
        if data.startswith(_OUR_COMMENT):
            tags["comment"] = data.removeprefix(_OUR_COMMENT).decode(errors="replace")
        elif is_avchd(data):
            tags |= _avchd_tags(data[len(_AVCHD) + 1 :])
    return tags


def without_place(packet: bytes, framing: Framing) -> bytes:
    """Keep only the picture and what is needed to show it. Camcorders, drones and dashcams put GPS in the rest."""
    return framing.packet(_harmless_units(framing.units(packet), framing))


def hevc_header_without_place(header: bytes) -> bytes:
    """Do the same to an `hvcC` record, whose arrays of units can hold messages beside the parameter sets."""
    unread, arrays = io.BytesIO(header[_HVCC_FIELDS:]), []
    framing = Framing("hevc", length_size=2)

    def number(size: int) -> int:
        return int.from_bytes(unread.read(size))

    for _ in range(number(1)):
        kind, units = unread.read(1), [unread.read(number(2)) for _ in range(number(2))]
        if kept := list(_harmless_units(filter(None, units), framing)):
            arrays.append(kind + len(kept).to_bytes(2) + framing.packet(kept))
    return header[:_HVCC_FIELDS] + bytes([len(arrays)]) + b"".join(arrays)


def _harmless_units(units: Iterable[bytes], framing: Framing) -> Iterator[bytes]:
    for unit in units:
        if framing.is_picture_data(unit):
            yield unit
        elif framing.is_sei(unit) and (messages := list(filter(_is_about_picture, framing.messages(unit)))):
            yield sei_unit(framing.header(unit), messages)


def _is_about_picture(message: Message) -> bool:
    known_start = {_REGISTERED: _HDR10_PLUS, _UNREGISTERED: _X264}.get(message.kind)
    return message.payload.startswith(known_start) if known_start else message.kind in _PICTURE_MESSAGES


def _avchd_tags(table: bytes) -> dict[str, str]:
    """Read AVCHD's table, in which each entry is a number and four bytes. Dates are in binary-coded decimal."""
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
