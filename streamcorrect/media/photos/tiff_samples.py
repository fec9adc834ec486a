"""A TIFF's 16-bit samples. Pillow would cut them to 8, and OpenCV ignores the tags that say what they mean."""

from collections.abc import Mapping
from typing import Any

import av
import numpy as np
from PIL import ExifTags

from streamcorrect.arrays import Array
from streamcorrect.errors import UnsuitableError
from streamcorrect.media.orientation import Orientation
from streamcorrect.media.photos.common import deep_pixels

_PREMULTIPLIED_ALPHA, PLAIN_ALPHA = 1, 2
_Tag = ExifTags.Base
_WHITE_IS_ZERO, _BY_CHANNEL, _FULL = 0, 2, 65535


def deep_samples(content: bytes, tags: Mapping[int, Any], channels: int) -> Array:
    """Return the first `channels`, upright, with black as zero and any alpha plain."""
    is_by_channel = tags.get(_Tag.PlanarConfiguration) == _BY_CHANNEL and channels > 1
    pixels = _from_planes(content, tags) if is_by_channel else deep_pixels(content)
    if channels == 1:
        return _FULL - pixels if tags.get(_Tag.PhotometricInterpretation) == _WHITE_IS_ZERO else pixels
    if _PREMULTIPLIED_ALPHA in tags.get(_Tag.ExtraSamples, ()):
        gain = np.float32(_FULL) / pixels[..., 3:].clip(1)
        pixels[..., :3] = (pixels[..., :3] * gain).round().clip(0, _FULL)
    return np.ascontiguousarray(pixels[..., :channels])


def _from_planes(content: bytes, tags: Mapping[int, Any]) -> Array:
    """OpenCV takes planes for pixels. FFmpeg reads them, but not from tiles or BigTIFF."""
    if _Tag.TileWidth in tags or b"+" in content[2:4]:
        raise UnsuitableError("stores 16-bit channels apart, in tiles or as BigTIFF; save it interleaved")
    (frame,) = av.CodecContext.create("tiff", "r").decode(av.Packet(content))
    return Orientation.from_exif(tags.get(_Tag.Orientation)).upright(frame.to_ndarray(format="rgba64le"))
