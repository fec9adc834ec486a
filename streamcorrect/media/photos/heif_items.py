"""The items of a HEIC or AVIF file: its pictures, tiles and blocks of metadata, and where each is stored."""

import io
from collections.abc import Iterator
from typing import NamedTuple

from streamcorrect.media.metadata import xmp
from streamcorrect.media.metadata.boxes import Box

_PICTURES = (b"hvc1", b"av01", b"grid", b"iovl", b"iden", b"tmap")
_PLAIN_META = (b"hdlr", b"dinf", b"pitm", b"iinf", b"iref", b"iprp", b"idat", b"iloc", b"grpl", b"free")
_EMPTY_XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"/>'
_IN_FILE, _IN_IDAT = 0, 1


class Item(NamedTuple):
    kind: bytes
    extents: list[slice]  # of the file

    def read(self, content: bytes) -> bytes:
        return b"".join(content[extent] for extent in self.extents)


def items_of(content: bytes) -> list[Item]:
    """Raises ValueError if they cannot be located."""
    metas = list(Box.whole(io.BytesIO(content)).find(b"meta"))
    if len(metas) != 1:
        raise ValueError("it has no list of its pictures")
    kinds = dict(_kinds(metas[0]))
    return [Item(kinds.get(number, b""), extents) for number, extents in _extents(metas[0])]


def with_only_pictures(content: bytes, exif: bytes) -> bytes:
    """The file with new `exif`, XMP that gives no place, and zeros for all else that is not a picture.

    Nothing moves, so no offset changes. Raises ValueError if the file is laid out so that this cannot be done."""
    whole = Box.whole(io.BytesIO(content))
    meta_boxes = [child for meta in whole.find(b"meta") for child in meta.children()]
    if any(box.kind not in _PLAIN_META for box in meta_boxes) or any(whole.find(b"meta", b"iprp", b"ipco", b"udes")):
        raise ValueError("it has descriptions outside its items")
    needed = [box for box in whole.children() if box.kind in (b"ftyp", b"meta", b"mdat")]
    cleaned = bytearray(content[: needed[-1].end])
    for box in (*whole.children(), *meta_boxes):
        if box.kind not in (b"ftyp", b"meta", *_PLAIN_META) or box.kind in (b"idat", b"free"):
            _blank(cleaned, box)
    for item in items_of(content):
        _overwrite(cleaned, item, _replacement(item, content, exif))
    return bytes(cleaned)


def _blank(content: bytearray, box: Box) -> None:
    if box.end <= len(content):
        content[box.body : box.end] = bytes(box.end - box.body)
        if box.kind not in (b"mdat", b"idat"):
            content[box.start + 4 : box.start + 8] = b"free"


def _replacement(item: Item, content: bytes, exif: bytes) -> bytes:
    stored = item.read(content)
    if item.kind in _PICTURES:
        return stored
    if item.kind == b"Exif":
        return (len(b"Exif\0\0").to_bytes(4) + exif).ljust(len(stored), b"\0")
    if item.kind == b"mime":
        return (xmp.without_place(stored) or _EMPTY_XMP).ljust(len(stored))
    return bytes(len(stored))


def _overwrite(content: bytearray, item: Item, replacement: bytes) -> None:
    lengths = [extent.stop - extent.start for extent in item.extents]
    if len(replacement) != sum(lengths) or any(extent.stop > len(content) for extent in item.extents):
        raise ValueError("an item does not fit its place")
    unwritten = io.BytesIO(replacement)
    for extent, length in zip(item.extents, lengths, strict=True):
        content[extent] = unwritten.read(length)


def _kinds(meta: Box) -> Iterator[tuple[int, bytes]]:
    for info in meta.find(b"iinf"):
        count_size = 2 if info.read(1) == b"\0" else 4
        for entry in info.after(4 + count_size).find(b"infe"):
            fields = entry.read()
            number_end = 6 if fields[:1] == b"\2" else 8
            yield int.from_bytes(fields[4:number_end]), fields[number_end + 2 : number_end + 6]


def _extents(meta: Box) -> Iterator[tuple[int, list[slice]]]:
    """Read the `iloc` box, whose fields have widths that it states itself."""
    table = io.BytesIO(b"".join(box.read() for box in meta.find(b"iloc")))

    def number(size: int) -> int:
        if len(field := table.read(size)) < size:
            raise ValueError("its list of items is cut short")
        return int.from_bytes(field)

    version, _, widths = number(1), number(3), number(2)
    offset_size, length_size, base_size, index_size = (widths >> shift & 15 for shift in (12, 8, 4, 0))
    origins = {_IN_FILE: 0}
    if idat := next(meta.find(b"idat"), None):
        origins[_IN_IDAT] = idat.body
    number_size = 4 if version == 2 else 2
    for _ in range(number(number_size)):
        item, method = number(number_size), number(2) & 15 if version else _IN_FILE
        if number(2) or method not in origins or not length_size:
            raise ValueError("an item is stored elsewhere")
        base, extents = origins[method] + number(base_size), []
        for _ in range(number(2)):
            number(index_size if version else 0)
            start = base + number(offset_size)
            extents.append(slice(start, start + number(length_size)))
        yield item, extents
