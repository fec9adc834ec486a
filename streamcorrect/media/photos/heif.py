"""HEIC and AVIF, which are the same boxes around different codecs."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from streamcorrect.arrays import Array
from streamcorrect.media.metadata.boxes import Box, makers_block
from streamcorrect.media.photos.common import opened, saved, still_of, whole_exif, with_animation
from streamcorrect.media.photos.heif_items import items_of, with_only_pictures
from streamcorrect.media.photos.metadata import exif_bytes
from streamcorrect.media.photos.still import GAIN_MAP, SRGB, VIDEO, GainMap, Still, check_size

AVIF_BRANDS = (b"avif", b"avis")
HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"mif1", b"mif2", b"msf1")
_HEIC_QUALITY, _AVIF_QUALITY = 70, 90
_HDR_KEYS = ("content_light_level", "mastering_display_colour_volume", "ambient_viewing_environment")
_APPLE_GAIN_MAP = "urn:com:apple:photo:2020:aux:hdrgainmap"
_SAMSUNG_GAIN_MAP = "urn:com:samsung:photo:2024:aux:hdrgainmap"
_GAIN_MAPS = (_APPLE_GAIN_MAP, _SAMSUNG_GAIN_MAP)
_APPLE_GAIN_MAP_XMP = """<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description rdf:about=""
 xmlns:apdi="http://ns.apple.com/pixeldatainfo/1.0/" xmlns:HDRGainMap="http://ns.apple.com/HDRGainMap/1.0/">
<apdi:AuxiliaryImageType>{kind}</apdi:AuxiliaryImageType>{values}</rdf:Description></rdf:RDF></x:xmpmeta>"""
_APPLE_GAIN_MAP_VALUE = re.compile(rb"<HDRGainMap:(\w+)>[\d.]+</HDRGainMap:\1>")
_ALPHA = (b"urn:mpeg:hevc:2015:auxid:1", b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha")
_BOX_NAMES = {b"mpvd": VIDEO, b"moov": VIDEO}
_STRUCTURE = (b"ftyp", b"meta", b"mdat", b"free", b"skip")
_PLAIN_PRIMARIES, _PLAIN_TRANSFERS = (1, 2), (1, 2, 6, 13)  # viewers take these, and "unspecified", for sRGB


def has_gain_map(path: Path) -> bool:
    """Whether the photo has a gain map, which our JPEG can carry and our HEIC encoder cannot."""
    with suppress(OSError), path.open("rb") as file:
        kinds = b"".join(entry.read() for entry in _properties(Box.whole(file), b"auxC"))
        return any(kind.encode() in kinds for kind in _GAIN_MAPS)
    return False


def read_heic(content: bytes) -> Still:
    import pillow_heif  # only these need it

    file = pillow_heif.open_heif(content, convert_hdr_to_8bit=False)
    image = file[file.primary_index]
    check_size(image.size)
    info: dict[str, Any] = image.info
    exif = Image.Exif()
    exif.load(info["exif"] or b"")
    still = Still(_pixels(image), whole_exif(exif), info["bit_depth"], info.get("icc_profile") or None)
    still.exif.pop(ExifTags.Base.Orientation, None)  # the decoder has turned it
    still.xmp = re.sub(rb'(tiff:Orientation(?:="|>))\d', rb"\g<1>1", info.get("xmp", b""))
    still.iptc = next((block["data"] for block in info["metadata"] if block["type"] == "iptc"), b"")
    still.heif_hdr = {key: info[key] for key in _HDR_KEYS if key in info}
    for kind in _GAIN_MAPS:
        for number in info["aux"].get(kind, [])[:1]:
            still.gain_map = _gain_map(image, number, _gain_map_xmp(kind, content))
    _describe(still, content)
    if len(file) > 1:
        still.others.add("the further pictures inside the photo, such as a burst or a second view")
    return still


def write_heic(still: Still) -> bytes:
    import pillow_heif

    channels = np.atleast_3d(still.pixels).shape[2]
    mode = ("L", "LA", "RGB", "RGBA")[channels - 1] + (";16" if still.pixels.dtype == np.uint16 else "")
    options = still.heif_hdr | {"exif": exif_bytes(still.exif), "xmp": still.xmp, "icc_profile": still.icc_profile}
    options["metadata"] = [{"type": "iptc", "content_type": "", "data": still.iptc}] if still.iptc else None
    colour = {"color_primaries": still.colour[0], "transfer_characteristics": still.colour[1]}
    options = {name: value for name, value in options.items() if value} | colour
    options |= {"matrix_coefficients": 6, "full_range_flag": 1, "enc_params": {"preset": "veryfast"}}
    buffer = io.BytesIO()
    pillow_heif.encode(mode, still.size, still.pixels.tobytes(), buffer, quality=_HEIC_QUALITY, **options)
    return buffer.getvalue()


def rewrite(content: bytes, still: Still) -> bytes:
    """The compressed pictures of the HEIC or AVIF file `content`, with the `still`'s EXIF, and no place in its XMP."""
    if still.later_frames:
        raise ValueError("an animation's frames are not items")
    return with_only_pictures(content, exif_bytes(still.exif))


def read_avif(content: bytes) -> Still:
    image = opened(content, "AVIF")
    still = with_animation(still_of(image), image)
    _describe(still, content)
    depths = (entry.read()[5:6] for entry in _properties(Box.whole(io.BytesIO(content)), b"pixi"))
    still.bits = max(b"".join(depths), default=8)
    if still.later_frames:
        still.others.discard(VIDEO)  # that is the animation
    return still


def write_avif(still: Still) -> bytes:
    metadata = {"exif": exif_bytes(still.exif), "xmp": still.xmp, "icc_profile": still.icc_profile}
    content = bytearray(saved(still, "AVIF", quality=_AVIF_QUALITY, speed=8, **metadata))
    for entry in _colour_boxes(bytes(content)) if still.colour != SRGB else ():  # Pillow always says sRGB
        content[entry.body + 4 : entry.body + 8] = b"".join(number.to_bytes(2) for number in still.colour)
    return bytes(content)


def _pixels(image: Any) -> Array:
    """Copy the pixels, without any padding at the ends of their rows."""
    return np.array(np.asarray(image)[:, : image.size[0]])


def _gain_map(image: Any, number: int, packet: bytes) -> GainMap | None:
    try:
        pixels = _pixels(image.get_aux_image(number))
    except (NotImplementedError, ValueError, RuntimeError):
        return None
    if (
        not packet
        or pixels.dtype != np.uint8
        or abs(pixels.shape[1] * image.size[1] / (pixels.shape[0] * image.size[0]) - 1) > 0.02
    ):
        return None
    return GainMap(pixels, packet)


def _gain_map_xmp(kind: str, content: bytes) -> bytes:
    """The XMP that says how to apply the gain map, as a JPEG holds it. Samsung's is already Ultra HDR's."""
    if kind == _APPLE_GAIN_MAP:
        values = {found[1]: found[0].decode() for found in _APPLE_GAIN_MAP_VALUE.finditer(content)}
        return _APPLE_GAIN_MAP_XMP.format(kind=kind, values="".join(values.values())).encode()
    with suppress(ValueError):
        packets = (item.read(content) for item in items_of(content) if item.kind == b"mime")
        return next((packet.strip(b"\0 ") for packet in packets if b"hdrgm:GainMapMax" in packet), b"")
    return b""


def _describe(still: Still, content: bytes) -> None:
    """Add what the libraries do not report: the colour tags, and the names of the other parts."""
    whole = Box.whole(io.BytesIO(content))
    for entry in _colour_boxes(content)[:1] if not still.icc_profile else ():
        primaries, transfer = int.from_bytes(entry.read()[4:6]), int.from_bytes(entry.read()[6:8])
        if primaries not in _PLAIN_PRIMARIES or transfer not in _PLAIN_TRANSFERS:
            still.colour = primaries, transfer
    kinds = [entry.read()[4:] for entry in _properties(whole, b"auxC")]
    kinds += [b"gainmap" for items in whole.find(b"meta", b"iinf") if b"tmap" in items.read()]
    for kind in kinds:
        if b"gainmap" in kind.lower():
            still.others.update([] if still.gain_map else [GAIN_MAP])
        elif not kind.startswith(_ALPHA):
            still.others.add("the depth map and masks, which portrait effects use")
    for child in whole.children():
        if child.kind not in _STRUCTURE:
            still.others.add(_BOX_NAMES.get(child.kind, makers_block(child.kind)))


def _colour_boxes(content: bytes) -> list[Box]:
    return [entry for entry in _properties(Box.whole(io.BytesIO(content)), b"colr") if entry.read(4) == b"nclx"]


def _properties(whole: Box, kind: bytes) -> Iterator[Box]:
    return whole.find(b"meta", b"iprp", b"ipco", kind)
