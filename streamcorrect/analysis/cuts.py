"""Noticing a cut, at which a new shot begins."""

import cv2
import numpy as np

from streamcorrect.analysis.travel import sketch
from streamcorrect.arrays import Array
from streamcorrect.geometry.mesh import to_pixels, unit_grid
from streamcorrect.media.picture import Picture
from streamcorrect.warp.thumbnail import Thumbnailer

_SIGNATURE = (32, 18)
_LEAST_CHANGE = 0.45  # 1 - correlation
_TIMES_USUAL = 3
_PALETTE_SAMPLES, _SHADES, _SAME_COLOURS = (64, 36), 6, 0.7
_FLAT = 0.03  # of the peak; the noise in a picture with less contrast than this is not a change


class CutDetector:
    """A cut is a change that is both large and sudden, so neither a fast pan nor a change of exposure is one."""

    def __init__(self) -> None:
        self._previous: Array | None = None
        self._usual = 0.0

    def is_cut(self, picture: Picture) -> bool:
        previous, self._previous = self._previous, _signature(picture)
        if previous is None:
            return False
        change = _change(previous, self._previous)
        cut = change > max(_LEAST_CHANGE, _TIMES_USUAL * self._usual)
        self._usual = (self._usual + change) / 2
        return cut


def may_be_cut_between(first: Picture, second: Picture) -> bool:
    """For frames some way apart."""
    return _change(_signature(first), _signature(second)) > 0.8 * _LEAST_CHANGE


def have_same_colours(first: Picture, second: Picture) -> bool:
    """As two views of one place have, however far the camera has turned."""
    thumbnailer = Thumbnailer(to_pixels(unit_grid((3, 3)), first.size), _PALETTE_SAMPLES)
    palettes = [cv2.calcHist([thumbnailer(x)], [0, 1, 2], None, [_SHADES] * 3, [0, 256] * 3) for x in (first, second)]
    return bool(np.minimum(*palettes).sum() > _SAME_COLOURS * np.prod(_PALETTE_SAMPLES))


def _signature(picture: Picture) -> Array:
    small = cv2.resize(sketch(picture, samples=1), _SIGNATURE, interpolation=cv2.INTER_AREA)
    return (small - small.mean()) / max(float(small.std()), _FLAT)


def _change(first: Array, second: Array) -> float:
    return float(np.mean((first - second) ** 2)) / 2
