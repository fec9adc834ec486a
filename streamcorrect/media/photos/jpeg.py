"""JPEG: its segments, the further pictures that MPF appends to it, and the gain map among them."""

import re
import struct
from collections.abc import Iterator

from PIL import Image

from streamcorrect.media.metadata import xmp
from streamcorrect.media.metadata.boxes import makers_block
from streamcorrect.media.photos.common import opened, saved, still_of
from streamcorrect.media.photos.metadata import exif_bytes
from streamcorrect.media.photos.still import VIDEO, GainMap, Still

SIGNATURE = b"\xff\xd8\xff"
_QUALITY, _LARGEST_SEGMENT = 95, 65_533
_APP0, _APP1, _APP2, _APP13, _APP14, _COMMENT, _END = 0xE0, 0xE1, 0xE2, 0xED, 0xEE, 0xFE, 0xD9
_MARKER = re.compile(rb"\xff([^\x00\x01\xd0-\xd8\xff])")
_XMP, _PHOTOSHOP, _ISO_GAIN = b"http://ns.adobe.com/xap/1.0/\0", b"Photoshop 3.0\0", b"urn:iso:std:iso:ts:21496:-1\0"
_ICC_PROFILE = b"ICC_PROFILE"
_GAIN_MAP_WORDS = re.compile(rb"hdr-?gain-?map|iso:ts:21496", re.IGNORECASE)
# Read by Pillow, or describing the old encoding; and a GoPro's lens, which gives way to our mark.
_ACCOUNTED_FOR = (_XMP, _PHOTOSHOP, _ISO_GAIN, *b"JFIF JFXX AVI1 Exif ICC_PROFILE MPF Adobe Ducky AROT GoPro".split())
_SEGMENT_NAMES = {
    b"http://ns.adobe.com/xmp/extension/": "the extended XMP, where phones keep depth and their own notes",
    b"JP": "the Content Credentials",
}
_IPTC, _PATHS = 0x0404, range(2000, 2999)  # Photoshop's resources
_MP_ENTRIES = 0xB002

Segment = tuple[int, bytes]


def read(content: bytes) -> Still:
    image = opened(content, "JPEG")
    still = still_of(image)
    still.comment = image.info.get("comment", b"")
    resources = image.info.get("photoshop", {})
    still.iptc = resources.get(_IPTC, b"")
    if any(number in _PATHS for number in resources):
        still.others.add("Photoshop's paths")
    segments, end = _parse(content, 0)
    still.others.update(_unknown(segments))
    for is_preview in _later_pictures(image):
        if (start := content.find(SIGNATURE, end)) < 0:
            break
        segments, end = _parse(content, start)
        packet = next((body.removeprefix(_XMP) for _, body in segments if body.startswith(_XMP)), b"")
        own = b"".join(segment(*entry) for entry in segments if entry[1].startswith((_ISO_GAIN, _ICC_PROFILE)))
        if not is_preview and not still.gain_map and _GAIN_MAP_WORDS.search(packet + own or still.xmp):
            stored = content[start:end]
            still.gain_map = GainMap(still_of(opened(stored, "JPEG")).pixels, packet, own, stored)
        elif not is_preview:
            still.others.add("a further picture inside the photo, such as depth or a second view")
    if trailer := content[end:].strip(b"\0\xff"):
        still.others.add(VIDEO if b"ftyp" in trailer else "the maker's own data after the picture")
    return still


def write(still: Still) -> bytes:
    options = {"quality": _QUALITY, "subsampling": 0, "icc_profile": still.icc_profile, "dpi": still.dpi}
    return _with_metadata(saved(still, "JPEG", **options), still, _gain_map_file(still))


def rewrite(content: bytes, still: Still) -> bytes:
    """The compressed picture and gain map of the JPEG file `content`, with no metadata but the `still`'s."""
    gain_map = still.gain_map
    second = _described(_bare(gain_map.jpeg, keep_profile=False), gain_map) if gain_map else b""
    return _with_metadata(_bare(content), still, second)


def _with_metadata(picture: bytes, still: Still, gain_map: bytes) -> bytes:
    packet = still.xmp
    if gain_map and b"hdr-gain-map" in packet:
        packet = xmp.with_gain_map_listed(packet, len(gain_map))
    resource = struct.pack(">4sHHI", b"8BIM", _IPTC, 0, len(still.iptc)) + still.iptc + bytes(len(still.iptc) % 2)
    wanted = (
        (_APP1, exif_bytes(still.exif)),
        (_APP1, packet and _XMP + packet),
        (_APP2, _ISO_GAIN + bytes(4) if _ISO_GAIN in gain_map else b""),
        (_APP13, still.iptc and _PHOTOSHOP + resource),
        (_COMMENT, still.comment),
    )
    added = b"".join(segment(marker, body) for marker, body in wanted if 0 < len(body) <= _LARGEST_SEGMENT)
    picture = _with_segments(picture, added)
    split = _end_of_metadata(picture)
    head, body = picture[:split], picture[split:]
    return head + (_index(len(head), len(body), len(gain_map)) if gain_map else b"") + body + gain_map


def segment(marker: int, body: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body


def _markers(content: bytes, start: int) -> Iterator[tuple[int, int, int]]:
    """Yield each segment's marker, start and end, up to and including the end marker of the picture at `start`."""
    position = start + 2
    while found := _MARKER.search(content, position):
        marker, position = found[1][0], found.end()
        if marker == _END:
            yield marker, found.start(), position
            return
        position += int.from_bytes(content[position : position + 2])
        yield marker, found.start(), position


def _parse(content: bytes, start: int) -> tuple[list[Segment], int]:
    """The metadata segments of the picture that begins at `start`, and where it ends."""
    markers = list(_markers(content, start))
    segments = [(marker, content[begins + 4 : ends]) for marker, begins, ends in markers if _APP0 <= marker < _COMMENT]
    return segments, markers[-1][2] if markers and markers[-1][0] == _END else len(content)


def _bare(content: bytes, keep_profile: bool = True) -> bytes:
    """The file's first picture, with only the segments that its size and colours depend on."""
    pieces, copied_to = list[bytes](), 0
    for marker, start, end in _markers(content, 0):
        if marker == _END:
            return b"".join(pieces) + content[copied_to:end]
        if marker >= _APP0:
            pieces += [content[copied_to:start], _needed_part(marker, content[start + 4 : end], keep_profile)]
            copied_to = end
    return b"".join(pieces) + content[copied_to:]


def _needed_part(marker: int, body: bytes, keep_profile: bool) -> bytes:
    if marker == _APP0 and body.startswith(b"JFIF\0"):
        return segment(marker, body[:12] + bytes(2))  # without its thumbnail
    if marker == _APP14 and body.startswith(b"Adobe"):
        return segment(marker, body[:12])
    return segment(marker, body) if keep_profile and marker == _APP2 and body.startswith(_ICC_PROFILE) else b""


def _with_segments(picture: bytes, segments: bytes) -> bytes:
    """Readers expect JFIF first, and EXIF straight after it."""
    split = 4 + int.from_bytes(picture[4:6]) if picture[3] == _APP0 else 2
    return picture[:split] + segments + picture[split:]


def _unknown(segments: list[Segment]) -> Iterator[str]:
    for marker, body in segments:
        if body.strip(b"\0") and not body.startswith(_ACCOUNTED_FOR):
            known = next((name for start, name in _SEGMENT_NAMES.items() if body.startswith(start)), None)
            yield known or makers_block(f"APP{marker - _APP0}")


def _later_pictures(image: Image.Image) -> list[bool]:
    """Say of each whether it is only a preview. Their stated offsets are often stale, so they are found in order."""
    try:
        entries = (image._getmp() or {}).get(_MP_ENTRIES, [])  # type: ignore[attr-defined]
    except (SyntaxError, TypeError, IndexError):
        return []
    return ["Thumbnail" in entry["Attribute"]["MPType"] for entry in entries[1:]]


def _gain_map_file(still: Still) -> bytes:
    if not still.gain_map:
        return b""
    plain = saved(Still(still.gain_map.pixels, Image.Exif()), "JPEG", quality=_QUALITY, subsampling=0)
    return _described(plain, still.gain_map)


def _described(picture: bytes, gain_map: GainMap) -> bytes:
    packet = segment(_APP1, _XMP + gain_map.xmp) if 0 < len(gain_map.xmp) < _LARGEST_SEGMENT - len(_XMP) else b""
    return _with_segments(picture, packet + gain_map.segments)


def _end_of_metadata(plain: bytes) -> int:
    position = 2
    while plain[position + 1] >= _APP0:
        position += 2 + int.from_bytes(plain[position + 2 : position + 4])
    return position


def _index(before: int, after: int, second: int) -> bytes:
    """The MPF segment of a picture with so many bytes before and after it, followed by a second picture."""
    tags = struct.pack(">HHI4sHHIIHHII", 0xB000, 7, 4, b"0100", 0xB001, 4, 1, 2, _MP_ENTRIES, 7, 32, 50)
    table = b"MM\0*" + struct.pack(">IH", 8, 3) + tags + bytes(4)
    to_second = len(table) + 32 + after  # from the table's start
    entries = struct.pack(">III4xIII4x", 0x030000, before + 8 + to_second, 0, 0, second, to_second)
    return segment(_APP2, b"MPF\0" + table + entries)
