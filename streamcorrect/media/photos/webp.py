"""WebP, which stays lossless if it was."""

import struct
from collections.abc import Iterator

from streamcorrect.media.photos.common import opened, saved, still_of, with_animation
from streamcorrect.media.photos.metadata import exif_bytes
from streamcorrect.media.photos.still import Still

_QUALITY = 95
_ACCOUNTED_FOR = (b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ANIM", b"ANMF", b"ICCP", b"EXIF", b"XMP ")


def read(content: bytes) -> Still:
    image = opened(content, "WEBP")
    still, kinds = with_animation(still_of(image), image), set(_chunk_kinds(content))
    still.lossless = b"VP8L" in kinds
    unknown = kinds.difference(_ACCOUNTED_FOR)
    still.others.update(f"a block of the maker's own data ({kind.decode('latin-1')})" for kind in unknown)
    return still


def write(still: Still) -> bytes:
    metadata = {"exif": exif_bytes(still.exif), "xmp": still.xmp, "icc_profile": still.icc_profile}
    return saved(still, "WEBP", lossless=still.lossless, quality=50 if still.lossless else _QUALITY, **metadata)


def _chunk_kinds(content: bytes) -> Iterator[bytes]:
    offset = 12
    while offset + 8 <= len(content):
        kind, length = struct.unpack_from("<4sI", content, offset)
        yield kind
        offset += 8 + length + length % 2
