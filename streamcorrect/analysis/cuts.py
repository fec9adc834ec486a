"""Noticing a cut, at which a new shot begins."""

from dataclasses import dataclass

import cv2
import numpy as np

from streamcorrect.analysis.travel import brightness, sketch
from streamcorrect.arrays import Array
from streamcorrect.geometry.mesh import to_pixels, unit_grid
from streamcorrect.geometry.tracking import evenly_lit, find_corners, track_both_ways
from streamcorrect.media.picture import Picture
from streamcorrect.warp.thumbnail import Thumbnailer

_SIGNATURE = (32, 18)
_TRACKED_PIXELS = 320 * 180
_FLAT = 0.03  # of the peak; the noise in a picture with less contrast than this is not a change
_BLANK = 0.1  # of a signature's variance; a frame with less shows nothing, as in a flash or the dark

# Changes are 1 - correlation. A large one need be only fairly sudden, and a small one must be very sudden.
_LARGE_CHANGE, _TIMES_USUAL = 0.45, 3
_SMALL_CHANGE, _TIMES_GREATEST = 0.03, 5
_FORGETTING = 0.9  # of the greatest recent change, at each frame
_SETTLED = 3  # frames that show how much change is usual

_CORNERS, _FEWEST = 100, 8
_CONTINUOUS = 0.2  # the share of the corners that no cut lets move together
_TOGETHER, _SAME_VIEW = 3, 4  # pixels
_PUNCH_IN = 0.15  # the logarithm of a scale that no zoom reaches in one frame
_SHARP = 0.6  # of the other frame's sharpness; a jolt blurs a frame, and a cut does not

_CELL = 8  # pixels
_REPLACED = 0.5  # the correlation below which a cell shows something else
_FIGURE_WIDTH, _FIGURE_HEIGHT, _MOSTLY = 0.06, 0.3, 0.55  # shares of the frame
_PALETTE_SAMPLES, _SHADES, _SAME_COLOURS = (64, 36), 6, 0.7


@dataclass(frozen=True, eq=False)
class _Frame:
    grey: Array
    signature: Array


class CutDetector:
    """A cut is a sudden change that neither the camera's motion nor a change of light explains.

    Blank frames are passed over, so a cut through black is at the first frame that shows something again.
    """

    def __init__(self) -> None:
        self._previous: _Frame | None = None
        self._usual = self._greatest = 0.0
        self._frames = 0

    def is_cut(self, picture: Picture) -> bool:
        """Call it for every frame, in order."""
        frame = _frame(picture)
        if frame.signature.var() < _BLANK and self._previous:
            return False
        previous, self._previous = self._previous, frame
        if not previous:
            return False
        change = _change(previous.signature, frame.signature)
        is_large = change > max(_LARGE_CHANGE, _TIMES_USUAL * self._usual)
        stands_out = self._frames >= _SETTLED and change > max(_SMALL_CHANGE, _TIMES_GREATEST * self._greatest)
        is_cut = (is_large or stands_out) and _parts_shots(previous.grey, frame.grey, is_large, stands_out)
        self._usual = (self._usual + change) / 2
        self._greatest = max(change, _FORGETTING * self._greatest)
        self._frames += 1
        return is_cut


def may_be_cut_between(first: Picture, second: Picture) -> bool:
    """For frames some way apart."""
    signatures = [_signature(sketch(picture, samples=1)) for picture in (first, second)]
    return _change(*signatures) > 0.8 * _LARGE_CHANGE


def have_same_colours(first: Picture, second: Picture) -> bool:
    """Two views of one place have, however far the camera has turned."""
    thumbnailer = Thumbnailer(to_pixels(unit_grid((3, 3)), first.size), _PALETTE_SAMPLES)
    palettes = [cv2.calcHist([thumbnailer(x)], [0, 1, 2], None, [_SHADES] * 3, [0, 256] * 3) for x in (first, second)]
    return bool(np.minimum(*palettes).sum() > _SAME_COLOURS * np.prod(_PALETTE_SAMPLES))


def _frame(picture: Picture) -> _Frame:
    scale = (_TRACKED_PIXELS / np.prod(picture.size)) ** 0.5
    width, height = (max(_CELL * round(scale * side / _CELL), _CELL) for side in picture.size)
    levels = brightness(picture, lambda samples: cv2.resize(samples, (width, height)))
    return _Frame(cv2.convertScaleAbs(levels, alpha=255), _signature(levels))


def _signature(levels: Array) -> Array:
    small = cv2.resize(levels, _SIGNATURE, interpolation=cv2.INTER_AREA)
    return (small - small.mean()) / max(float(small.std()), _FLAT)


def _change(first: Array, second: Array) -> float:
    return float(np.mean((first - second) ** 2)) / 2


def _parts_shots(before: Array, after: Array, is_large: bool, stands_out: bool) -> bool:
    """Whether a sudden change between two grey frames is a cut."""
    before, after = (cv2.GaussianBlur(grey, (3, 3), 0) for grey in (before, after))
    evened = evenly_lit(before), evenly_lit(after)
    similarity = _common_motion(*evened)
    if similarity is None:
        similarity = _common_motion(before, after)  # the broad shapes that evening removes carry a large move
    if similarity is None:
        return is_large or _are_both_sharp(*evened)
    if abs(np.log(np.hypot(*similarity[0, :2]))) > _PUNCH_IN:
        return True
    middle = np.divide(after.shape[::-1], 2)
    if not stands_out or np.linalg.norm(similarity @ (*middle, 1) - middle) > _SAME_VIEW:
        return False
    moved = cv2.warpAffine(before, similarity, after.shape[::-1], after.copy(), borderMode=cv2.BORDER_TRANSPARENT)
    return _has_jumped(moved, after)


def _common_motion(before: Array, after: Array) -> Array | None:
    """The similarity (2, 3) by which many corners move together, if there is one."""
    corners = find_corners(before, _CORNERS, np.hypot(*before.shape) / 30)
    moved, found, _ = track_both_ways(before, after, corners, within=1)
    if found.sum() < _FEWEST:
        return None
    similarity, together = cv2.estimateAffinePartial2D(corners[found], moved[found], ransacReprojThreshold=_TOGETHER)
    return similarity if together.sum() >= max(_FEWEST, _CONTINUOUS * len(corners)) else None


def _are_both_sharp(before: Array, after: Array) -> bool:
    sharpness = [cv2.norm(cv2.Laplacian(grey, cv2.CV_16S), cv2.NORM_L1) for grey in (before, after)]
    has_corners = all(len(find_corners(grey, _CORNERS, _CELL)) == _CORNERS for grey in (before, after))
    return has_corners and min(sharpness) > _SHARP * max(sharpness)


def _has_jumped(before: Array, after: Array) -> bool:
    """Whether two tall parts of one view show something else, as when a speaker is gone from here and is over there.
    A caption or a slide that appears is only one part, and light leaves the pattern of what it falls on."""
    rows, cols = (side // _CELL for side in before.shape)
    first, second = (grey.reshape(rows, _CELL, cols, _CELL).astype(np.float32) for grey in (before, after))
    differs = np.abs(first - second).mean(axis=(1, 3)) > 255 * _FLAT
    is_clipped = np.maximum(first, second).mean(axis=(1, 3)) > 240
    first, second = (cells - cells.mean(axis=(1, 3), keepdims=True) for cells in (first, second))
    spreads = first.std(axis=(1, 3)), second.std(axis=(1, 3))
    correlation = (first * second).mean(axis=(1, 3)) / (spreads[0] * spreads[1] + 1e-6)
    replaced = differs & ~is_clipped & (np.maximum(*spreads) > 128 * _FLAT) & (correlation < _REPLACED)
    is_tall = replaced.mean(axis=0) > _FIGURE_HEIGHT
    edges = np.flatnonzero(np.diff(is_tall, prepend=False, append=False))
    figures = np.count_nonzero(edges[1::2] - edges[::2] >= _FIGURE_WIDTH * cols)
    return bool(figures >= 2 or replaced.mean() > _MOSTLY)
