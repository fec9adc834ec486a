"""Refusing what is not one flat picture. Warped as one, a sphere or a pair of views would only be spoiled."""

import re
from pathlib import Path

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.errors import UnsuitableError
from streamcorrect.media.decode.reader import Clip
from streamcorrect.media.picture import Picture, from_frame

_STEREO = "holds a view for each eye (3D); split them, and correct each"
_SPHERE = "is a 360° or VR picture; export a flat view from the maker's app"
_TWO_CIRCLES = "shows the two circles of a 360° or 3D camera; export a flat view, or crop it to one circle"
_PACKED_STEREO = range(1, 8)  # FFmpeg's AVStereo3DType, from side by side to columns
_FLAT_PROJECTIONS = (4, 5)  # its AVSphericalProjection: rectilinear and fisheye
_TWO_LENS_ENDINGS = (".360", ".insv", ".osv")
_PANORAMA = re.compile(rb"""ProjectionType\s*(=\s*["']|>)\s*(equirect|cylind|cube)""", re.IGNORECASE)
_CELLS = 32  # across each half of the picture


def check_clip(clip: Clip) -> None:
    stereo, projection = (int.from_bytes(clip.side_data.get(k, b"")[:4], "little") for k in ("STEREO3D", "SPHERICAL"))
    decoders = (video.codec_context for video in clip.container.streams.video)
    alike = [decoder for decoder in decoders if decoder and decoder.width == clip.size[0]]
    if "SPHERICAL" in clip.side_data and projection not in _FLAT_PROJECTIONS:
        raise UnsuitableError(f"{clip.path} {_SPHERE}")
    if len(alike) > 1 and clip.path.suffix.lower() in _TWO_LENS_ENDINGS:
        raise UnsuitableError(f"{clip.path} {_SPHERE}")
    if stereo in _PACKED_STEREO:
        raise UnsuitableError(f"{clip.path} {_STEREO}")
    check_picture(clip.path, from_frame(clip.first), clip.extras.xmp)


def check_picture(path: Path, picture: Picture, xmp: bytes) -> None:
    if path.suffix.lower() in (".jps", ".pns"):
        raise UnsuitableError(f"{path} {_STEREO}")
    if _PANORAMA.search(xmp):
        raise UnsuitableError(f"{path} {_SPHERE}")
    if _shows_two_circles(picture):
        raise UnsuitableError(f"{path} {_TWO_CIRCLES}")


def _shows_two_circles(picture: Picture) -> bool:
    """Each half is lit out to the rim of a disc that about fills it, and black beyond."""
    long, short = max(picture.size), min(picture.size)
    if not 1.7 < long / short < 2.3 or short < _CELLS:
        return False
    rows, upright = round(2 * _CELLS * short / long), picture.size[1] == long
    grey = picture.grey((rows, 2 * _CELLS)).T if upright else picture.grey((2 * _CELLS, rows))
    return all(_is_disc(half) for half in np.hsplit(grey, 2))


def _is_disc(grey: Array) -> bool:
    lit = grey > 20
    if lit.mean() < 0.4:
        return False
    y, x = np.ogrid[: lit.shape[0], : lit.shape[1]]
    rows, cols = np.nonzero(lit)
    centre_x, centre_y = (cols.min() + cols.max()) / 2, (rows.min() + rows.max()) / 2
    radius = np.hypot(x - centre_x, y - centre_y) / (max(np.ptp(cols), np.ptp(rows)) + 1) * 2
    outside, rim = radius > 1.12, (radius > 0.7) & (radius < 0.92)
    return bool(outside.mean() > 0.04 and lit[outside].mean() < 0.03 and lit[rim].mean() > 0.7)
