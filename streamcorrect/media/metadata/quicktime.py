"""The boxes of an MP4 or MOV file that FFmpeg passes over, read from a source and added to an output."""

import re
import struct
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from streamcorrect.media.metadata.boxes import Box, box, makers_block

XMP = "XMP metadata"
_XMP_ID = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
_LARGEST_CARRIED = 4 << 20  # bytes
_LANGUAGE = b"\x15\xc7"  # "eng", as cameras write whatever the text
_UTF8 = struct.pack(">II", 1, 0)
_TEXT_BOXES = {"make": b"\xa9mak", "model": b"\xa9mod", "location": b"\xa9xyz"}
_MUXED_TAGS = {"title", "artist", "album", "date", "comment", "genre", "copyright", "keywords", "creation_time"}
_READ_AS_TAGS = {*_TEXT_BOXES.values(), b"loci", b"name", b"chpl", b"HMMT", b"\xa9cmt", b"\xa9inf", b"\xa9day"}
_PLAIN_TEXT = {b"titl", b"auth", b"cprt", b"dscp", b"perf", b"gnre", b"albm", b"yrrc", b"kywd", b"manu", b"modl"}
_STRUCTURE = b"""ftyp moov mdat free skip wide moof mfra sidx ssix styp pdin prft mvhd iods trak udta mvex tkhd edts
mdia tref tapt load tgas hnti hinf WLOC LOOP SelO AllF \xa9swr \xa9too \xa9enc""".split()
# A corrected copy leaves out a GoPro's lens and settings, or another program would apply the lens again.
_GOPRO_SETTINGS = b"GPMF FIRM LENS CAME SETT MUID BCID GUMI AMBA MINF".split()
_SONY_PROFILES = (b"PROF", b"USMT")  # they describe the old bitstream
_FOR_EDITING = (b"apco", b"apcs", b"apcn", b"apch", b"ap4h", b"ap4x", b"AVdh")  # ProRes and DNxHR
_HEVC, _DOLBY_VISION = (b"hvc1", b"hev1"), (b"dvcC", b"dvvC")
_VIDEO_ENTRY_FIELDS = 78  # bytes of a video track's description, before its boxes
_PROGRESSIVE = b"\1\0"
INSTA360_END = b"8db42d694ccc418790edff439fe026bf"


@dataclass
class Extras:
    held: set[str] = field(default_factory=set)  # the names of all that FFmpeg does not read as tracks and tags
    user_data: dict[bytes, bytes] = field(default_factory=dict)  # text that stays true of a corrected copy
    tags: dict[str, str] = field(default_factory=dict)
    typed_values: dict[str, bytes] = field(default_factory=dict)  # of tags that are numbers, as they were stored
    xmp: bytes = b""
    hilights: list[int] = field(default_factory=list)  # milliseconds
    # These two are true only of a picture that is left alone.
    gopro_settings: dict[bytes, bytes] = field(default_factory=dict)
    dolby_vision: dict[bytes, bytes] = field(default_factory=dict)
    track_formats: list[bytes] = field(default_factory=list)


def read_extras(path: Path) -> Extras:
    extras = Extras()
    with path.open("rb") as file:
        whole = Box.whole(file)
        parents = [whole, *whole.find(b"moov"), *whole.find(b"moov", b"udta")]
        parents += [*whole.find(b"moov", b"trak"), *whole.find(b"moov", b"trak", b"udta")]
        for parent in parents:
            for child in parent.children():
                _take(extras, child, is_top=parent is whole)
        for track in whole.find(b"moov", b"trak"):
            description = next(track.find(b"mdia", b"minf", b"stbl", b"stsd"), None)
            extras.track_formats.append(description.read(16)[12:] if description else b"")
            if description and extras.track_formats[-1] in _HEVC:
                atoms = description.after(16 + _VIDEO_ENTRY_FIELDS).children()
                extras.dolby_vision |= {atom.kind: atom.read(64) for atom in atoms if atom.kind in _DOLBY_VISION}
        if trailer := _trailer(whole):
            extras.held.add(trailer)
    return extras


def muxed_tags(tags: dict[str, str]) -> dict[str, str]:
    """The tags that FFmpeg writes where other programs look for them. `add_extras` writes the rest."""
    return {key.lower(): value for key, value in tags.items() if key.lower() in _MUXED_TAGS}


def add_extras(path: Path, extras: Extras) -> None:
    """Rewrite the file's moov box, which comes last, so that no sample moves."""
    tags = {key: value.encode(errors="surrogateescape") for key, value in extras.tags.items()}
    user_data, keyed = dict(extras.user_data), {}
    for key, value in tags.items():
        if key.lower() in _TEXT_BOXES and len(value) < 1 << 16:
            user_data[_TEXT_BOXES[key.lower()]] = struct.pack(">H", len(value)) + _LANGUAGE + value
        elif key.lower() not in _MUXED_TAGS:
            keyed[key] = extras.typed_values.get(key, _UTF8 + value)
    if extras.hilights:
        user_data[b"HMMT"] = struct.pack(f">{1 + len(extras.hilights)}I", len(extras.hilights), *extras.hilights)
    with path.open("r+b") as file:
        moov = next(Box.whole(file).find(b"moov"))
        own = {child.kind: child.read() for udta in moov.find(b"udta") for child in udta.children()}
        parts = [_completed(child, extras.dolby_vision) for child in moov.children() if child.kind != b"udta"]
        parts.append(box(b"udta", b"".join(box(*entry) for entry in (user_data | own).items())))
        parts += [_keyed_box(keyed)] if keyed else []
        file.seek(moov.start)
        file.write(box(b"moov", b"".join(parts)) + (box(b"uuid", _XMP_ID + extras.xmp) if extras.xmp else b""))
        file.truncate()


def end_first_track_at(path: Path, seconds: Fraction) -> None:
    """Shorten the track's edit list. That hides later frames, which must stay since earlier ones refer to them."""
    with path.open("r+b") as file:
        moov = next(Box.whole(file).find(b"moov"))
        header = next(moov.find(b"mvhd")).read()
        timescale = int.from_bytes(header[20:24] if header[0] else header[12:16])
        for edit_list in next(moov.find(b"trak")).find(b"edts", b"elst"):
            content = edit_list.read()
            layout = struct.Struct(">QqI" if content[0] else ">IiI")
            *earlier, (_, media_time, speed) = layout.iter_unpack(content[8:])
            duration = int(seconds * timescale) - sum(edit[0] for edit in earlier)
            file.seek(edit_list.end - layout.size)
            file.write(layout.pack(max(duration, 0), media_time, speed))


def _completed(part: Box, dolby_vision: dict[bytes, bytes]) -> bytes:
    """Rebuild a part of the moov box, adding to the video's description the atoms that FFmpeg leaves out."""
    if part.kind in (b"trak", b"mdia", b"minf", b"stbl"):
        return box(part.kind, b"".join(_completed(child, dolby_vision) for child in part.children()))
    if part.kind == b"stsd":
        entries = (_completed(entry, dolby_vision) for entry in part.after(8).children())
        return box(part.kind, part.read(8) + b"".join(entries))
    # Without a `fiel` atom, editors take ProRes and DNxHR to be interlaced.
    wanted = {b"fiel": _PROGRESSIVE} if part.kind in _FOR_EDITING else dolby_vision if part.kind in _HEVC else {}
    atoms = list(part.after(_VIDEO_ENTRY_FIELDS).children()) if wanted else []
    missing = (box(*atom) for atom in wanted.items() if atom[0] not in {held.kind for held in atoms})
    body, split = part.read(), atoms[-1].end - part.body if atoms else _VIDEO_ENTRY_FIELDS
    return box(part.kind, body[:split] + b"".join(missing) + body[split:])


def _take(extras: Extras, child: Box, is_top: bool) -> None:
    kind = child.kind
    if kind in _STRUCTURE or not _is_name(kind):
        return
    content = child.read(_LARGEST_CARRIED)
    whole = len(content) == child.end - child.body
    if kind in _GOPRO_SETTINGS:
        extras.gopro_settings |= {kind: content} if whole else {}
    elif kind == b"HMMT":
        count = min(int.from_bytes(content[:4]), max(len(content) // 4 - 1, 0))
        extras.hilights = list(struct.unpack_from(f">{count}I", content[4:]))
    elif kind == b"XMP_" or (kind == b"uuid" and content.startswith(_XMP_ID)):
        extras.xmp = content.removeprefix(_XMP_ID) if whole else b""
        extras.held.add(XMP)
    elif kind == b"meta" and not is_top:
        extras.typed_values |= _typed_values(child)
    elif kind == b"meta" and (device := re.search(rb'manufacturer="([^"]*)" modelName="([^"]*)"', content)):
        extras.tags |= {"make": device[1].decode("latin-1"), "model": device[2].decode("latin-1")}
        extras.held.add("the camera's description of the clip (Sony's XML)")
    elif kind == b"uuid" and not content.startswith(_SONY_PROFILES):
        extras.held.add(makers_block(f"uuid {content[:4].hex()}"))
    elif kind != b"uuid" and kind not in _READ_AS_TAGS:
        extras.held.add(makers_block(kind))
        if whole and (kind in _PLAIN_TEXT or kind.startswith(b"\xa9")):
            extras.user_data[kind] = content


def _is_name(kind: bytes) -> bool:
    return kind.decode("latin-1").isprintable()


def _trailer(whole: Box) -> str:
    """Name whatever follows the last box."""
    if Box(whole.file, b"", 0, max(whole.end - len(INSTA360_END), 0), whole.end).read() == INSTA360_END:
        return "Insta360's lens and motion data"
    end = max((child.end for child in whole.children() if _is_name(child.kind)), default=0)
    rest = Box(whole.file, b"", end, end, whole.end).read(1 << 16)
    cut_short = rest[4:8] in _STRUCTURE
    return "the maker's own data after the end of the movie" if rest.strip(b"\0") and not cut_short else ""


def _typed_values(meta: Box) -> dict[str, bytes]:
    names = []
    for keys in meta.find(b"keys"):
        names = [entry.read().decode(errors="surrogateescape") for entry in keys.after(8).children()]
    values = {}
    for item in (item for items in meta.find(b"ilst") for item in items.children()):
        number = int.from_bytes(item.kind)
        for data in item.find(b"data") if 1 <= number <= len(names) else ():
            if not (value := data.read(_LARGEST_CARRIED)).startswith(_UTF8[:4]):
                values[names[number - 1]] = value
    return values


def _keyed_box(values: dict[str, bytes]) -> bytes:
    """Build a box for tags of any name, laid out as phones do."""
    keys = b"".join(box(b"mdta", key.encode(errors="surrogateescape")) for key in values)
    items = (box(number.to_bytes(4), box(b"data", value)) for number, value in enumerate(values.values(), 1))
    handler = box(b"hdlr", bytes(8) + b"mdta" + bytes(14))
    return box(
        b"meta", handler + box(b"keys", struct.pack(">II", 0, len(values)) + keys) + box(b"ilst", b"".join(items))
    )
