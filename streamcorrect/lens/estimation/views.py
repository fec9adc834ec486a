"""The few pictures in which to look for edges."""

import cv2
import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.geometry.tracking import track

_MOST_PICTURES = 14
_FIXED_WITHIN = 0.7  # pixels
_PATCHES = np.linspace(0.1, 0.9, 6)  # shares of each side
_MOST_GAIN = 2


def views_of(runs: list[list[Array]]) -> list[Array]:
    """Sharp frames from all through, in order. A fixed camera's are averaged, which quiets noise and passers-by."""
    stretches: dict[int, list[Array]] = {}
    for number, run in enumerate(runs):  # each counts alike, however long it is
        for index, frame in enumerate(run):
            stretches.setdefault(int((number + index / len(run)) * _MOST_PICTURES / len(runs)), []).append(frame)
    groups: list[list[Array]] = []
    for stretch in stretches.values():
        picture = max(stretch[:: len(stretch) // 4 + 1], key=_sharpness)
        if groups and _same_view(groups[-1][0], picture):
            groups[-1].append(picture)
        else:
            groups.append([picture])
    return [view for group in groups for view in (group if len(group) < 3 else [_averaged(group), group[-1]])]


def _sharpness(grey: Array) -> float:
    return cv2.norm(cv2.Laplacian(grey[::3, ::3], cv2.CV_16S), cv2.NORM_L1)


def _same_view(first: Array, second: Array) -> bool:
    """Whether most of a grid of patches stay where they are. They are large, to see through noise."""
    first, second = cv2.pyrDown(first), cv2.pyrDown(second)
    shares = np.stack(np.meshgrid(_PATCHES, _PATCHES), axis=-1).reshape(-1, 2)
    points = (shares * first.shape[::-1]).astype(np.float32)
    moved, found, _ = track(first, second, points, window=25, levels=2)
    shifts = 2 * np.hypot(*(moved - points).T)[found]
    return len(shifts) > len(points) / 4 and bool(np.median(shifts) < _FIXED_WITHIN)


def _averaged(pictures: list[Array]) -> Array:
    """With less noise, a dim picture can be brightened to show its fainter edges."""
    total = np.array(pictures).sum(axis=0, dtype=np.uint16)
    gain = min(255 / max(int(total.max()), 1), _MOST_GAIN / len(pictures))
    return (total * np.float32(gain)).round().astype(np.uint8)
