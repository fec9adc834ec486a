"""Finding straight edges, away from people."""

from collections.abc import Callable

import cv2
import numpy as np

from streamcorrect.arrays import Array, Mask, Units
from streamcorrect.geometry.mesh import mask_at, nodes_for, nodes_of, to_units
from streamcorrect.lens.model import Lens
from streamcorrect.media.orientation import Orientation
from streamcorrect.media.picture import Picture
from streamcorrect.views import perspective
from streamcorrect.views.view import View
from streamcorrect.warp.thumbnail import upright_thumbnailer

# It takes a grey picture, and gives pieces (n, 2, 2) of its straight edges, in pixels.
LineDetector = Callable[[Array], Array]

NO_LINES = np.zeros((0, 2, 2))

# Lengths are shares of the picture's diagonal.
_SHORTEST_PIECE = 0.012
_SHORTEST_LINE = 0.03
_WIDEST_GAP = 0.03
WIDEST_OFFSET = 0.002
_PEOPLE_MARGIN = 0.005
_MOST_PIECES = 300
_MOST_LINES = 120
_BOWED = 1.15  # times the middle's height: how far a crop's top and bottom usually expand


class LineFinder:
    """Finds lines in a perspective view of about so many `pixels`, through an upright `lens`.

    Without `corners` the view leaves out the frame's far corners. A crop seldom shows them, and they would take most of
    the pixels.
    """

    def __init__(
        self,
        lens: Lens,
        pixels: int,
        orientation: Orientation = Orientation(),  # noqa: B008 (frozen)
        corners: bool = True,
    ) -> None:
        width, height, _ = np.tan(np.radians(np.minimum(lens.field_of_view(), 130)) / 2)
        reach = (float(width), float(height * _BOWED))
        size = nodes_for(width / height if corners else reach[0] / reach[1], pixels)
        self._lens, self._view = lens, perspective.full(lens, size) if corners else View(reach)
        self._in_frame = to_units(self._view.mesh(lens, (size[0] // 4, size[1] // 4)), lens.size)
        self._thumbnailer = upright_thumbnailer(self._in_frame, size, orientation.pair(lens.size), orientation)

    def __call__(self, picture: Picture, people: Mask | None = None) -> Units:
        """Each line's two ends (n, 2, 2) in the upright frame, longest first. They may lie outside it."""
        hidden = None if people is None else mask_at(people, self._in_frame)
        segments = find_lines(self._thumbnailer(picture), hidden)
        return to_units(self._lens.pixels(self._view.rays(segments)), self._lens.size)


def line_segment_detector(grey: Array) -> Array:
    """OpenCV's, which stands in for the paper's L-CNN."""
    found = cv2.createLineSegmentDetector(quant=1.5).detect(grey)[0]
    return NO_LINES if found is None else found.reshape(-1, 2, 2).astype(float)


def find_lines(picture: Array, people: Mask | None = None, detector: LineDetector = line_segment_detector) -> Units:
    """Segments (n, 2, 2), longest first, of an RGB perspective view."""
    size = nodes_of(picture)
    diagonal = float(np.hypot(*size))
    hidden = np.zeros(size[::-1], bool) if people is None else cv2.resize(people.astype(np.float32), size) > 0.5
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    grey[hidden] = 255
    pieces = _longest(detector(grey), _SHORTEST_PIECE * diagonal, _MOST_PIECES)

    # Whiting people out draws edges around them, which are no lines of the scene.
    margin = 2 * round(_PEOPLE_MARGIN * diagonal) + 1
    near_people = cv2.dilate(hidden.astype(np.uint8), np.ones((margin, margin), np.uint8))
    samples = np.linspace(pieces[:, 0], pieces[:, 1], 9).round().clip(0, np.subtract(size, 1)).astype(int)
    pieces = pieces[near_people[samples[..., 1], samples[..., 0]].mean(axis=0) < 0.5]

    lines = merge(pieces, _WIDEST_GAP * diagonal, WIDEST_OFFSET * diagonal)
    return to_units(_longest(lines, _SHORTEST_LINE * diagonal, _MOST_LINES), size)


def merge(pieces: Array, gap: float, offset: float) -> Array:
    """Join collinear pieces (n, 2, 2), given longest first, that lie within `gap` of each other."""
    directions = pieces[:, 1] - pieces[:, 0]
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    normals = directions[:, ::-1] * (-1, 1)
    first, second = (
        np.abs(normals @ end.T - (normals * pieces[:, 0]).sum(axis=1)[:, None]) for end in pieces.swapaxes(0, 1)
    )
    seeds, others = np.nonzero((first <= offset) & (second <= offset))
    spans = np.sort(((pieces[others] - pieces[seeds, :1]) * directions[seeds, None]).sum(axis=-1), axis=1)
    collinear: list[dict[int, list[float]]] = [{} for _ in pieces]
    for seed, other, span in zip(seeds.tolist(), others.tolist(), spans.tolist(), strict=True):
        collinear[seed][other] = span

    unused, kept, extents = set(range(len(pieces))), [], []
    for seed, candidates in enumerate(collinear):
        if seed not in unused:
            continue
        low, high = candidates[seed]
        while near := [i for i, (a, b) in candidates.items() if i in unused and a <= high + gap and b >= low - gap]:
            low, high = min(low, *(candidates[i][0] for i in near)), max(high, *(candidates[i][1] for i in near))
            unused.difference_update(near)
        kept.append(seed)
        extents.append((low, high))
    return pieces[kept, :1] + np.reshape(extents, (-1, 2, 1)) * directions[kept, None]


def _longest(segments: Array, shortest: float, most: int) -> Array:
    lengths = np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1)
    order = np.argsort(-lengths, kind="stable")[:most]
    return segments[order[lengths[order] >= shortest]]
