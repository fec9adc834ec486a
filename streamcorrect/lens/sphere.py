"""Recognising 360° footage that has no tag to say so."""

import cv2
import numpy as np

from streamcorrect.arrays import Array

_ASPECTS = (1.7, 2.1)  # 2:1, or squeezed to 16:9
_ROWS, _INSIDE = 128, 12  # pixels
_MOST_AT_POLES = 0.5  # of the detail along the middle rows
_LEAST_AT_SEAM, _SEAM_LEAD = 0.45, 0.1  # correlations


def is_equirectangular(greys: list[Array]) -> bool:
    """Whether most of these frames unwrap a whole sphere."""
    return sum(map(_unwraps_sphere, greys)) > len(greys) / 2


def _unwraps_sphere(grey: Array) -> bool:
    """Its left and right sides join up, and its top and bottom rows each show a single point."""
    height, width = grey.shape
    if height < 64 or not _ASPECTS[0] < width / height < _ASPECTS[1]:
        return False
    rows = cv2.resize(grey, (width, _ROWS), interpolation=cv2.INTER_AREA).astype(np.float32)
    detail = np.abs(rows[:, 2:] - rows[:, :-2]).mean(axis=1)
    has_poles = detail[[0, -1]].max() < _MOST_AT_POLES * detail[_ROWS // 4 : -_ROWS // 4].mean()
    # A horizon or a letterbox matches at the sides too, but just as well a little way in.
    at_seam, inside = (_likeness(rows[:, offset], rows[:, -1 - offset]) for offset in (0, _INSIDE))
    return bool(has_poles and at_seam > max(_LEAST_AT_SEAM, inside + _SEAM_LEAD))


def _likeness(first: Array, second: Array) -> float:
    """The correlation of two columns' edges, in which strong edges count little more than weak ones."""
    first, second = (np.tanh(np.diff(column) / 4) for column in (first, second))
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 3))
