"""PNG: its chunks, 16 bits, and animation."""

import io
import struct
import zlib
from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np
from PIL import PngImagePlugin

from streamcorrect.media.metadata.boxes import makers_block
from streamcorrect.media.photos.common import deep_pixels, opened, saved, still_of, swap_red_and_blue, with_animation
from streamcorrect.media.photos.metadata import exif_bytes
from streamcorrect.media.photos.still import SRGB, Still

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER_END, _DEPTH_AT = 33, 24
_KEPT = (b"gAMA", b"cHRM", b"sRGB", b"mDCV", b"cLLI", b"pHYs", b"tEXt", b"zTXt", b"iTXt")
_ACCOUNTED_FOR = b"IHDR PLTE IDAT IEND tRNS iCCP cICP eXIf acTL fcTL fdAT bKGD sBIT hIST sPLT tIME iDOT".split()
_XMP = b"XML:com.adobe.xmp\0"
_READ_BY_PILLOW = (_XMP, b"Raw profile type exif\0", b"exif\0")


def read(content: bytes) -> Still:
    image = opened(content, "PNG")
    decode_deep = partial(deep_pixels, content) if content[_DEPTH_AT] == 16 else None
    still = with_animation(still_of(image, decode_deep), image)
    still.lossless = True
    for kind, data in _chunks(content):
        if kind == b"cICP" and len(data) == 4:
            still.colour = data[0], data[1]
        elif kind in _KEPT and not data.startswith(_READ_BY_PILLOW):
            still.png_chunks.append((kind, data))
        elif kind not in _KEPT and kind not in _ACCOUNTED_FOR:
            still.others.add(makers_block(kind))
    return still


def write(still: Still) -> bytes:
    if still.pixels.dtype == np.uint8:
        plain = saved(still, "PNG", compress_level=3)
    else:
        pixels = still.pixels[..., [0, 0, 0, 1]] if still.pixels.shape[2:] == (2,) else still.pixels
        plain = cv2.imencode(".png", swap_red_and_blue(pixels))[1].tobytes()
    chunks = [*still.png_chunks, (b"eXIf", exif_bytes(still.exif).removeprefix(b"Exif\0\0"))]
    if still.icc_profile:
        chunks.insert(0, (b"iCCP", b"ICC Profile\0\0" + zlib.compress(still.icc_profile)))
    if still.colour != SRGB:
        chunks.insert(0, (b"cICP", bytes([*still.colour, 0, 1])))
    if still.xmp:
        chunks.append((b"iTXt", _XMP + bytes(4) + still.xmp))
    buffer = io.BytesIO()
    for kind, data in chunks:
        PngImagePlugin.putchunk(buffer, kind, data)
    return plain[:_HEADER_END] + buffer.getvalue() + plain[_HEADER_END:]


def _chunks(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    offset, kind = len(SIGNATURE), b""
    while offset + 8 <= len(content) and kind != b"IEND":
        length, kind = struct.unpack_from(">I4s", content, offset)
        yield kind, content[offset + 8 : offset + 8 + length]
        offset += length + 12
