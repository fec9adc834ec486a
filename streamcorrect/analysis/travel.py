"""Whether the camera has moved between two frames, and roughly how far."""

from collections.abc import Callable

import cv2
import numpy as np

from streamcorrect.arrays import Array, Mask
from streamcorrect.media.picture import Picture

_LUMA = np.array([0.2126, 0.7152, 0.0722])
_SKETCH, _TILE = (128, 72), 8
_HD_SCALE = 1920 / _SKETCH[0]
_LEAST_TEXTURE = 0.012  # of the peak: a tile's standard deviation, below which it is mostly noise
_LEAST_LIKENESS = 0.85  # the correlation of a tile that has stayed in place
_STAYING_SHARE = 0.4  # of the tiles; water, leaves and traffic may move the rest
_FEWEST_TILES = 4
_LEAST_PEAK = 0.2  # of the phase correlation, below which the views have too little in common to measure
_UNCHANGED = 0.02  # of the peak


def brightness(picture: Picture, shrink: Callable[[Array], Array]) -> Array:
    """Luma from 0 to 1, of planes that `shrink` has made small."""
    *weights, offset = (_LUMA @ picture.to_rgb / 255).tolist()
    is_rgb = len(weights) == 3 and picture.planes[1].black == 0
    used = zip(weights if is_rgb else weights[:1], picture.planes, strict=False)
    levels = np.sum([weight * shrink(plane.samples).astype(np.float32) for weight, plane in used], axis=0)
    return levels + (offset if is_rgb else -weights[0] * picture.planes[0].black)


def sketch(picture: Picture, samples: int = 3) -> Array:
    """Brightness on a small grid, each cell the mean of some `samples` squared."""
    across, down = (max(1, side // (samples * cells)) for side, cells in zip(picture.size, _SKETCH, strict=True))

    def shrink(plane: Array) -> Array:
        return cv2.resize(plane[::down, ::across].astype(np.float32), _SKETCH, interpolation=cv2.INTER_AREA)

    return brightness(picture, shrink)


def is_unchanged(before: Array, after: Array) -> bool:
    """Whether nothing in two sketches, however small, differs by more than noise."""
    return bool(np.abs(cv2.blur(after - before, (2, 2))).max() < _UNCHANGED)


def camera_travel(before: Array, after: Array, people: Mask | None = None) -> float:
    """Between two sketches, in pixels of a 1080p frame. It is zero unless the picture shows that the camera moved."""
    first, second = (_tiles(picture) for picture in (before, after))
    telling = np.maximum(first.std(axis=1), second.std(axis=1)) > _LEAST_TEXTURE
    if people is not None:
        telling &= _tiles(cv2.resize(people, _SKETCH), centred=False).max(axis=1) < 0.5
    likeness = (first * second).mean(axis=1) / (first.std(axis=1) * second.std(axis=1) + 1e-9)
    if telling.sum() < _FEWEST_TILES or np.mean(likeness[telling] > _LEAST_LIKENESS) >= _STAYING_SHARE:
        return 0.0
    window = cv2.createHanningWindow(_SKETCH, cv2.CV_32F)
    shift, peak = cv2.phaseCorrelate(before * window, after * window)
    return _HD_SCALE * (float(np.linalg.norm(shift)) if peak > _LEAST_PEAK else _SKETCH[0] / 8)


def _tiles(picture: Array, centred: bool = True) -> Array:
    tiles = picture.reshape(-1, _TILE, _SKETCH[0] // _TILE, _TILE).swapaxes(1, 2).reshape(-1, _TILE**2)
    return tiles - tiles.mean(axis=1, keepdims=True) if centred else tiles
