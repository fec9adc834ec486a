"""WebP, which stays lossless if it was."""

import io

from streamcorrect.media.metadata import riff
from streamcorrect.media.metadata.boxes import makers_block
from streamcorrect.media.photos.common import opened, saved, still_of, with_animation
from streamcorrect.media.photos.metadata import exif_bytes
from streamcorrect.media.photos.still import Still

_QUALITY = 95
_PICTURE = (b"VP8 ", b"VP8L", b"ALPH", b"ANIM", b"ANMF", b"ICCP")
_ACCOUNTED_FOR = (*_PICTURE, b"VP8X", b"EXIF", b"XMP ")
_HAS_EXIF, _HAS_XMP = 0x08, 0x04  # flags of the VP8X chunk


def read(content: bytes) -> Still:
    image = opened(content, "WEBP")
    still, kinds = with_animation(still_of(image), image), {chunk.kind for chunk in riff.chunks(io.BytesIO(content))}
    still.lossless = b"VP8L" in kinds
    unknown = kinds.difference(_ACCOUNTED_FOR)
    still.others.update(map(makers_block, unknown))
    return still


def write(still: Still) -> bytes:
    metadata = {"exif": exif_bytes(still.exif), "xmp": still.xmp, "icc_profile": still.icc_profile}
    return saved(still, "WEBP", lossless=still.lossless, quality=50 if still.lossless else _QUALITY, **metadata)


def rewrite(content: bytes, still: Still) -> bytes:
    """The compressed picture of the WebP file `content`, with no metadata but the `still`'s."""
    first, *_ = chunks = list(riff.chunks(io.BytesIO(content)))
    kept = [riff.chunk(chunk.kind, chunk.read()) for chunk in chunks if chunk.kind in _PICTURE]
    if first.kind == b"VP8X":  # a file without one can hold no metadata
        flags = first.read()[0] & ~_HAS_XMP | _HAS_EXIF | (_HAS_XMP if still.xmp else 0)
        kept.insert(0, riff.chunk(b"VP8X", bytes([flags]) + first.read()[1:]))
        kept.append(riff.chunk(b"EXIF", exif_bytes(still.exif).removeprefix(b"Exif\0\0")))
        kept += [riff.chunk(b"XMP ", still.xmp)] if still.xmp else []
    return riff.chunk(b"RIFF", b"WEBP" + b"".join(kept))
