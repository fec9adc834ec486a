"""A photo's EXIF, XMP and IPTC, made true of its corrected copy."""

import re
import struct
import zlib
from collections.abc import Iterator, MutableMapping
from dataclasses import replace
from typing import Any

from PIL import ExifTags, Image

from streamcorrect.media.metadata import xmp
from streamcorrect.media.metadata.location import has_coordinates
from streamcorrect.media.photos.common import whole_exif
from streamcorrect.media.photos.still import Still

_Tag = ExifTags.Base
_ADOBE, _GOOGLE = "http://ns.adobe.com/", "http://ns.google.com/photos/"
# With these, a photo editor would apply the camera's lens profile a second time.
_LENS_TAGS = (_Tag.FocalLength, _Tag.FocalLengthIn35mmFilm, _Tag.LensMake, _Tag.LensModel, _Tag.LensSpecification)
_LENS_XMP = (
    *(f"{_ADOBE}exif/1.0/{name}" for name in ("FocalLength", "aux/Lens")),
    *(f"{_ADOBE}camera-raw-settings/1.0/{name}" for name in ("LensProfile", "Crop", "HasCrop")),
    *(f"http://www.dji.com/drone-dji/1.0/{name}" for name in ("Dewarp", "Calibrated")),
    "http://cipa.jp/exif/1.0/Lens",
)
# These tell of the old pixels, or point at parts of the old file.
_SUBJECT_AREA = 0x9214
_STALE_TAGS = (
    *(_SUBJECT_AREA, _Tag.SubjectLocation, _Tag.XMLPacket),
    *(_Tag.StripOffsets, _Tag.StripByteCounts, _Tag.JpegIFOffset, _Tag.JpegIFByteCount),
)
_STALE_XMP = (
    *(f"{_GOOGLE}1.0/{name}" for name in ("container/", "camera/MotionPhoto", "camera/MicroVideo", "depthmap/")),
    *(f"{_GOOGLE}{name}" for name in ("1.0/image/", "dd/")),
    *(f"{_ADOBE}{name}" for name in ("xmp/note/", "xap/1.0/Thumbnails", "exif/1.0/Pixel")),
    *(f"{_ADOBE}tiff/1.0/Image{side}" for side in ("Width", "Length")),
)
_REGIONS_XMP = ("http://www.metadataworkinggroup.com/schemas/regions/", "http://ns.microsoft.com/photo/1.2/RegionInfo")
_GAIN_MAP_XMP = (f"{_ADOBE}hdr-gain-map/", "http://ns.apple.com/HDRGainMap/")
_HARMLESS_TEXT = re.compile(
    r"Make|Model|Software|Artist|XPAuthor|XPTitle|Copyright|(DateTime|OffsetTime|SubsecTime|Lens)\w*|\w+Version"
    r"|ComponentsConfiguration|FileSource|SceneType"
)
_HARMLESS_IPTC = {0, 5, 55, 60, 62, 63, 80, 85, 110, 115, 116}  # of record 2: the title, dates and credit
_HARMLESS_PNG_TEXT = (b"Author\0", b"Copyright\0", b"Creation Time\0")
_LONGEST_CREDIT = 1 << 16  # bytes
_UNDEFINED_BYTES = (_Tag.MakerNote, _Tag.UserComment)


def relabelled(still: Still, mark: str, strip_location: bool) -> Still:
    """Return the still with the metadata to write, and no thumbnail. With no `mark`, it keeps its lens tags."""
    exif = whole_exif(still.exif)
    details = exif.get_ifd(ExifTags.IFD.Exif)
    for tag in _left_out(bool(mark)):
        exif.pop(tag, None)
        details.pop(tag, None)
    # Other makers' notes name the lens, and break when moved. Apple's hold the gain map's strength.
    notes = details.pop(_Tag.MakerNote, None)
    is_apples = isinstance(notes, bytes) and notes.startswith(b"Apple iOS")
    exif[_Tag.Software] = mark or "streamcorrect"
    sides = {_Tag.ImageWidth: 0, _Tag.ImageLength: 1, _Tag.ExifImageWidth: 0, _Tag.ExifImageHeight: 1}
    for table in (exif, details):
        table.update({tag: still.size[axis] for tag, axis in sides.items() if tag in table})
        _remove_unwritable(table, table is details)
    unwanted = _STALE_XMP + _REGIONS_XMP + (_LENS_XMP if mark else ()) + (() if still.gain_map else _GAIN_MAP_XMP)
    still = replace(still, exif=exif, xmp=xmp.without(still.xmp, unwanted) or still.xmp)
    still = _without_place(still) if strip_location else still
    if is_apples and (still.gain_map or not strip_location):
        details[_Tag.MakerNote] = notes
    return still


def lost_metadata(source: Still, written: Still, mark: str) -> list[str]:
    lost = source.contents() - written.contents()
    if any(namespace.encode() in source.xmp for namespace in _REGIONS_XMP):
        lost.add("the places of tagged faces in the picture")
    unremarkable = {*_left_out(bool(mark)), _Tag.MakerNote, _Tag.Orientation, *ExifTags.IFD}
    tags = _tag_numbers(source.exif) - _tag_numbers(written.exif) - unremarkable
    names = sorted(ExifTags.TAGS.get(tag, str(tag)) for tag in tags if tag >= _Tag.DocumentName)
    return sorted(lost) + ([f"these EXIF tags: {', '.join(names)}"] if names else [])


def drop_skipped_tags(still: Still, complaints: list[str]) -> None:
    """Name the tags that Pillow would not read. From 13.1 it leaves them blank, even those that only share a value."""
    for tag in map(int, re.findall(r"Skipping tag (\d+)", " ".join(complaints))):
        for table in (still.exif, *map(still.exif.get_ifd, (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo))):
            if table.get(tag) in ("", b"", ()):
                del table[tag]
        still.others.add(f"the unreadable EXIF tag {(ExifTags.TAGS | ExifTags.GPSTAGS).get(tag, tag)}")


def exif_bytes(exif: Image.Exif) -> bytes:
    """Serialise the EXIF. Pillow labels opaque bytes as numbers, which strict readers pass over, so that is mended."""
    content, details = exif.tobytes(), exif.get_ifd(ExifTags.IFD.Exif)
    for tag in (tag for tag in _UNDEFINED_BYTES if isinstance(details.get(tag), bytes)):
        as_numbers, as_opaque = (struct.pack(">HHI", tag, kind, len(details[tag])) for kind in (1, 7))
        content = content.replace(as_numbers, as_opaque, 1)
    return content


def _left_out(corrected: bool) -> tuple[int, ...]:
    return _STALE_TAGS + (_LENS_TAGS if corrected else ())


def _tag_numbers(exif: Image.Exif) -> set[int]:
    return {*exif, *exif.get_ifd(ExifTags.IFD.Exif)}


def _remove_unwritable(table: MutableMapping[int, Any], is_details: bool) -> None:
    """Remove the values that a camera wrote in a type that their tag cannot have."""
    for tag, value in list(table.items()):
        trial = Image.Exif()
        (trial.get_ifd(ExifTags.IFD.Exif) if is_details else trial)[tag] = value
        try:
            trial.tobytes()
        except (TypeError, ValueError, AttributeError, struct.error, ZeroDivisionError):
            del table[tag]


def _without_place(still: Still) -> Still:
    """Free text can name a place in any words, so only fields that are known to mean something else are kept."""
    exif = still.exif
    exif.get_ifd(ExifTags.IFD.GPSInfo).clear()
    for table in (exif, exif.get_ifd(ExifTags.IFD.Exif)):
        for tag, value in list(table.items()):
            text = value.decode("latin-1").replace("\0", "") if isinstance(value, bytes) else value
            name = ExifTags.TAGS.get(tag, "")
            if not name or (isinstance(text, str) and (not _HARMLESS_TEXT.fullmatch(name) or has_coordinates(text))):
                del table[tag]
    chunks = [c for c in still.png_chunks if not c[0].endswith(b"Xt") or _is_harmless_png_text(*c)]
    iptc = b"".join(_harmless_iptc(still.iptc))
    gain_map = still.gain_map and replace(still.gain_map, xmp=xmp.without_place(still.gain_map.xmp))
    packet = xmp.without_place(still.xmp)
    return replace(still, xmp=packet, iptc=iptc, comment=b"", png_chunks=chunks, gain_map=gain_map)


def _is_harmless_png_text(kind: bytes, data: bytes) -> bool:
    text = data.partition(b"\0")[2]
    try:
        if kind == b"zTXt":
            text = zlib.decompressobj().decompress(text[1:], _LONGEST_CREDIT)
        elif kind == b"iTXt" and text[:1] == b"\1":
            language, keyword, compressed = text[2:].split(b"\0", 2)
            text = language + keyword + zlib.decompressobj().decompress(compressed, _LONGEST_CREDIT)
    except (zlib.error, ValueError):
        return False
    is_credit = data.startswith(_HARMLESS_PNG_TEXT) and len(text) < _LONGEST_CREDIT
    return is_credit and not has_coordinates(text.decode("latin-1"))


def _harmless_iptc(iptc: bytes) -> Iterator[bytes]:
    offset = 0
    while offset + 5 <= len(iptc) and iptc[offset] == 0x1C:
        record, number, length = struct.unpack_from(">BBH", iptc, offset + 1)
        entry, offset = iptc[offset : offset + 5 + length], offset + 5 + length
        harmless = number in _HARMLESS_IPTC if record == 2 else (record, number) == (1, 90)  # the character set
        if harmless and not has_coordinates(entry[5:].decode("latin-1")):
            yield entry
