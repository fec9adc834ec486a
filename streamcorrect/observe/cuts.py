"""Noticing a cut, at which a new shot begins."""

import cv2
import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.media.picture import Picture
from streamcorrect.observe.motion import sketch

_SIGNATURE = (32, 18)
_LEAST_CHANGE = 0.45  # 1 - correlation
_TIMES_USUAL = 3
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


def _signature(picture: Picture) -> Array:
    small = cv2.resize(sketch(picture, samples=1), _SIGNATURE, interpolation=cv2.INTER_AREA)
    return (small - small.mean()) / max(float(small.std()), _FLAT)


def _change(first: Array, second: Array) -> float:
    return float(np.mean((first - second) ** 2)) / 2
