"""A date, speed or caption that the camera drew near the top or bottom of its frames.

Such text is a row of thin, sharp glyphs of one height and many shapes, with clear space above and below. It is
exactly level in the frame's own pixels. A sign seldom is, since a wide lens slants whatever lies near a corner.
"""

from typing import NamedTuple

import cv2
import numpy as np

from streamcorrect.arrays import Array, Units
from streamcorrect.lens.footage import Footage
from streamcorrect.media.picture import Picture

_MOST_SHORT_SIDE = 720  # pixels; a larger frame is shrunk by a whole factor until it fits
_LEAST_CONTRAST = 60  # of 255
_MOST_MARKS = 1500  # in a band; past this it is foliage or noise, and only its largest marks are read

# Shares of the upright frame's height.
_BAND = 0.16
_SHORTEST_GLYPH, _TALLEST_GLYPH = 0.01, 0.06
_WIDEST_STROKE = 0.012

# Shares of a glyph's height.
_WIDEST_GLYPH = 2.5  # two or three may run together
_NARROWEST_SHAPED = 0.3
_MISALIGNED = 0.1
_WIDEST_GAP = 2.0
_SHORTEST_ROW = 3.0
_LEADING = 0.35  # the clear space above and below

_FEWEST_PIXEL_ROWS = 5  # of a glyph
_FEWEST_GLYPHS = 5
_STEEPEST = 0.015  # the slope of a row
_MOST_FILLED = 0.75  # of its box, by a glyph that is no plain bar or block
_MOST_CLUTTER = 0.3  # strokes in the clear space, against those in the row
_MOST_ALIKE = 0.6  # the correlation of a row with itself, shifted; a fence has more


class _Marks(NamedTuple):
    """Thin marks of a glyph's size, from left to right."""

    boxes: Array  # (n, 4): left, top, right and bottom, in pixels
    is_shaped: Array  # whether each is more than a bar or a block
    is_dark: Array


def find_burnt_in(picture: Picture, footage: Footage) -> Units:
    """The top left and bottom right corners (n, 2, 2) of each line of text, in the upright frame."""
    step = -(-min(picture.size) // _MOST_SHORT_SIDE)
    grey = footage.orientation.upright(picture.grey((picture.size[0] // step, picture.size[1] // step)))
    height, width = grey.shape
    rows = round(_BAND * height)
    boxes = []
    for top in (0, height - rows) if rows > _FEWEST_PIXEL_ROWS else ():
        band = np.ascontiguousarray(grey[top : top + rows])
        boxes += [box + np.array([0, top, 0, top]) for box in _lines_of_text(band, height)]
    return 2 * np.reshape(boxes, (-1, 2, 2)) / (width, height) - 1


def _lines_of_text(band: Array, frame_height: int) -> list[Array]:
    """Some cameras draw each glyph light or dark to suit the scene behind it, so a row may mix both."""
    inks = _ink(band, frame_height), _ink(255 - band, frame_height)
    marks = _marks(inks, frame_height)
    texts = [row for row in _aligned_rows(marks.boxes) if _is_text(row, marks, inks)]
    return _without_overlaps([_whole_line(row, marks.boxes) for row in texts])


def _ink(band: Array, frame_height: int) -> Array:
    """Where thin strokes are much lighter than their surroundings."""
    size = 2 * round(_WIDEST_STROKE * frame_height / 2) + 3
    contrast = cv2.morphologyEx(band, cv2.MORPH_TOPHAT, np.ones((size, size), np.uint8))
    strongest_nearby = cv2.dilate(contrast, np.ones((5, 5), np.uint8))
    return ((contrast >= _LEAST_CONTRAST) & (contrast > strongest_nearby // 2)).astype(np.uint8)


def _marks(inks: tuple[Array, Array], frame_height: int) -> _Marks:
    light, dark = (cv2.connectedComponentsWithStats(ink)[2][1:] for ink in inks)
    left, top, width, height, area = np.concatenate([light, dark]).T
    shortest, tallest = max(_FEWEST_PIXEL_ROWS, _SHORTEST_GLYPH * frame_height), _TALLEST_GLYPH * frame_height
    is_whole = (top > 0) & (top + height < len(inks[0]))
    kept = np.flatnonzero((shortest <= height) & (height <= tallest) & (width <= _WIDEST_GLYPH * height) & is_whole)
    kept = kept[np.argsort(-area[kept], kind="stable")[:_MOST_MARKS]]
    kept = kept[np.argsort(left[kept], kind="stable")]
    is_shaped = (width >= _NARROWEST_SHAPED * height) & (area <= _MOST_FILLED * width * height)
    return _Marks(np.c_[left, top, left + width, top + height][kept], is_shaped[kept], kept >= len(light))


def _aligned_rows(boxes: Array) -> list[Array]:
    """The indices of each run of marks whose tops and bottoms line up."""
    tops, bottoms = boxes[:, 1].astype(np.int16), boxes[:, 3].astype(np.int16)
    slack = np.maximum(_MISALIGNED * (bottoms - tops), 1).astype(np.int16)[:, None]
    aligned = (np.abs(tops[:, None] - tops) <= slack) & (np.abs(bottoms[:, None] - bottoms) <= slack)
    counts, rows = aligned.sum(axis=1), list[Array]()
    while counts.max(initial=0) >= _FEWEST_GLYPHS:
        seed = counts.argmax()
        members = np.flatnonzero(aligned[seed])
        rows += _runs(members, boxes, bottoms[seed] - tops[seed])
        counts -= aligned[:, members].sum(axis=1)
        aligned[:, members], counts[members] = False, 0
    return [row for row in rows if len(row) >= _FEWEST_GLYPHS]


def _runs(members: Array, boxes: Array, height: float) -> list[Array]:
    gaps = boxes[members[1:], 0] - np.maximum.accumulate(boxes[members[:-1], 2])
    return np.split(members, np.flatnonzero(gaps > _WIDEST_GAP * height) + 1)


def _is_text(row: Array, marks: _Marks, inks: tuple[Array, Array]) -> bool:
    """Railings are plain bars, textures go on above and below, and fences and windows repeat one shape."""
    if marks.is_shaped[row].sum() < max(_FEWEST_GLYPHS - 1, len(row) / 2):
        return False
    left, top, right, bottom = _around(marks.boxes[row])
    if right - left < _SHORTEST_ROW * (bottom - top) or _is_slanted(marks.boxes[row]):
        return False
    ink, leading = inks[int(marks.is_dark[row].mean() > 0.5)][:, left:right], round(_LEADING * (bottom - top))
    within, beside = ink[top:bottom], (ink[max(top - leading, 0) : top], ink[bottom : bottom + leading])
    if max(map(_stroke_density, beside)) > _MOST_CLUTTER * _stroke_density(within):
        return False
    return _self_likeness(within, (right - left) / len(row)) < _MOST_ALIKE


def _is_slanted(boxes: Array) -> bool:
    x, y = ((boxes[:, :2] + boxes[:, 2:]) / 2).T
    slope = np.mean((x - x.mean()) * y) / x.var()
    return bool(abs(slope) > _STEEPEST + 1 / np.ptp(x))  # a pixel is allowed for rounding


def _stroke_density(ink: Array) -> float:
    """How often ink begins or ends along a row of pixels. The edge of a box behind the text does not count."""
    return float(np.mean(ink[:, 1:] != ink[:, :-1]))


def _self_likeness(ink: Array, pitch: float) -> float:
    """The highest correlation of a row's ink with itself, shifted by one or two marks."""
    centred = ink - ink.mean()
    shifts = range(max(2, round(0.6 * pitch)), round(2.4 * pitch) + 2)
    return max(float(np.mean(centred[:, shift:] * centred[:, :-shift]) / centred.var()) for shift in shifts)


def _whole_line(row: Array, boxes: Array) -> Array:
    """The box of a row together with the small letters, capitals and slashes that go on from it."""
    _, top, _, bottom = _around(boxes[row])
    height = bottom - top
    sizes, drops = (boxes[:, 3] - boxes[:, 1]) / height, (boxes[:, 3] - bottom) / height
    on_the_line = np.flatnonzero((np.abs(sizes - 1) < 0.5) & (drops > -0.2) & (drops < 0.35))
    line = next(run for run in _runs(np.union1d(on_the_line, row), boxes, height) if row[0] in run)
    return _around(boxes[np.union1d(line, row)])


def _without_overlaps(boxes: list[Array]) -> list[Array]:
    kept: list[Array] = []
    for box in boxes:
        overlaps = [(box[:2] < other[2:]).all() and (other[:2] < box[2:]).all() for other in kept]
        joined = _around(np.array([box, *(other for other, met in zip(kept, overlaps, strict=True) if met)]))
        kept = [*(other for other, met in zip(kept, overlaps, strict=True) if not met), joined]
    return kept


def _around(boxes: Array) -> Array:
    return np.concatenate([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])
