"""WebP, which stays lossless if it was."""

import io

from streamcorrect.media.metadata.boxes import makers_block
from streamcorrect.media.metadata.riff import chunk_kinds
from streamcorrect.media.photos.common import opened, saved, still_of, with_animation
from streamcorrect.media.photos.metadata import exif_bytes
from streamcorrect.media.photos.still import Still

_QUALITY = 95
_ACCOUNTED_FOR = (b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ANIM", b"ANMF", b"ICCP", b"EXIF", b"XMP ")


def read(content: bytes) -> Still:
    image = opened(content, "WEBP")
    still, kinds = with_animation(still_of(image), image), set(chunk_kinds(io.BytesIO(content)))
    still.lossless = b"VP8L" in kinds
    unknown = kinds.difference(_ACCOUNTED_FOR)
    still.others.update(map(makers_block, unknown))
    return still


def write(still: Still) -> bytes:
    metadata = {"exif": exif_bytes(still.exif), "xmp": still.xmp, "icc_profile": still.icc_profile}
    return saved(still, "WEBP", lossless=still.lossless, quality=50 if still.lossless else _QUALITY, **metadata)
