"""TIFF. Its tags are EXIF's own, so a file is those tags followed by the pixels."""

import zlib
from functools import partial

import numpy as np
from PIL import ExifTags, Image, TiffImagePlugin, TiffTags

from streamcorrect.errors import UnsuitableError
from streamcorrect.media.metadata.boxes import makers_block
from streamcorrect.media.photos.common import opened, still_of, whole_exif
from streamcorrect.media.photos.metadata import exif_bytes
from streamcorrect.media.photos.still import Still
from streamcorrect.media.photos.tiff_samples import PLAIN_ALPHA, deep_samples

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
RAW_ADVICE = "is a raw photo; develop it to a TIFF or JPEG, and correct that"
_Tag = ExifTags.Base
_DESCRIPTIVE = {
    *(_Tag.DocumentName, _Tag.ImageDescription, _Tag.Make, _Tag.Model, _Tag.Software, _Tag.DateTime, _Tag.Artist),
    *(_Tag.HostComputer, _Tag.Copyright, _Tag.XResolution, _Tag.YResolution, _Tag.ResolutionUnit, _Tag.Rating),
    *(_Tag.XPTitle, _Tag.XPComment, _Tag.XPAuthor, _Tag.XPKeywords, _Tag.XPSubject),
}
_READ_APART = (_Tag.IPTCNAA, _Tag.InterColorProfile, _Tag.ImageResources)
_FIRST_PRIVATE_TAG = 32768  # those below describe how the pixels are stored
_TAG_NAMES = {37724: "Photoshop's layers"} | dict.fromkeys((33550, 33922, 34264, 34735, 34736, 34737), "the map grid")
_DEFLATE, _BY_DIFFERENCES = 8, 2


def read(content: bytes) -> Still:
    image = opened(content, "TIFF")
    assert isinstance(image, TiffImagePlugin.TiffImageFile)
    image.tag_v2.tagtype[_Tag.IPTCNAA] = TiffTags.UNDEFINED  # Photoshop labels these bytes as 32-bit numbers
    tags = dict(image.tag_v2)
    bits = max(tags.get(_Tag.BitsPerSample, (1,)))
    if _Tag.DNGVersion in tags:
        raise UnsuitableError(RAW_ADVICE)
    if bits > 16 or image.mode in ("F", "I") or (bits > 8 and image.mode == "CMYK"):
        raise UnsuitableError("has samples of a kind that is not read; save it as RGB with 8 or 16 bits")
    if _pages(image) > 1:
        raise UnsuitableError("has several pages; split it, and correct each")
    channels = len(image.getbands())
    still = still_of(image, partial(deep_samples, content, tags, channels) if bits > 8 else None)
    if tags.get(_Tag.SamplesPerPixel, 1) > channels:
        still.others.add("an extra channel, such as a saved selection")
    still.iptc, still.lossless = tags.get(_Tag.IPTCNAA, b""), True
    for tag in set(still.exif) - _DESCRIPTIVE:  # the orientation goes too, since the pixels are upright
        del still.exif[tag]
        if tag >= _FIRST_PRIVATE_TAG and tag not in _READ_APART:
            still.others.add(_TAG_NAMES.get(tag, makers_block(f"TIFF tag {tag}")))
    return still


def write(still: Still) -> bytes:
    """Write the file ourselves, since Pillow would write neither 16-bit colour nor, once compressed, the EXIF."""
    pixels = np.atleast_3d(still.pixels)
    height, width, channels = pixels.shape
    differences = np.diff(pixels, axis=1, prepend=np.zeros_like(pixels[:, :1]))
    strip = zlib.compress(differences.astype(pixels.dtype.newbyteorder(">")).tobytes(), 3)
    layout = {
        _Tag.ImageWidth: width,
        _Tag.ImageLength: height,
        _Tag.BitsPerSample: (8 * pixels.itemsize,) * channels,
        _Tag.SamplesPerPixel: channels,
        _Tag.PhotometricInterpretation: 2 if channels > 2 else 1,
        _Tag.ExtraSamples: PLAIN_ALPHA if channels % 2 == 0 else None,
        _Tag.Compression: _DEFLATE,
        _Tag.Predictor: _BY_DIFFERENCES,
        _Tag.RowsPerStrip: height,
        _Tag.StripByteCounts: len(strip),
        _Tag.InterColorProfile: still.icc_profile,
        _Tag.XMLPacket: still.xmp,
        _Tag.IPTCNAA: still.iptc,
    }
    tags: Image.Exif = whole_exif(still.exif)
    tags.update({tag: value for tag, value in layout.items() if value})
    tags[_Tag.StripOffsets] = 0  # Pillow counts it from the end of the tags
    return exif_bytes(tags).removeprefix(b"Exif\0\0") + strip


def _pages(image: TiffImagePlugin.TiffImageFile) -> int:
    """Count the pages, leaving out smaller copies of the first."""
    pages = 0
    for number in reversed(range(image.n_frames)):
        image.seek(number)
        pages += not image.tag_v2.get(_Tag.NewSubfileType, 0) & 1
    return pages
