"""Straight edges of a perspective view, away from people."""

from collections.abc import Callable

import cv2
import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.warp.mesh import nodes_of, to_units

# A grey picture to pieces (n, 2, 2) of its straight edges, in pixels. Everything after it is shared.
LineDetector = Callable[[Array], Array]

NO_LINES = np.zeros((0, 2, 2))

# Lengths are shares of the picture's diagonal.
_SHORTEST_PIECE = 0.012
_SHORTEST_LINE = 0.03
WIDEST_GAP = 0.03
_WIDEST_OFFSET = 0.002
_PEOPLE_MARGIN = 0.005
_MOST_PIECES = 300
_MOST_LINES = 120


def line_segment_detector(grey: Array) -> Array:
    """OpenCV's, which stands in for the paper's L-CNN."""
    found = cv2.createLineSegmentDetector(quant=1.5).detect(grey)[0]
    return NO_LINES if found is None else found.reshape(-1, 2, 2).astype(float)


def find_lines(
    picture: Array, people: Array | None = None, detector: LineDetector = line_segment_detector, gap: float = WIDEST_GAP
) -> Array:
    """Segments (n, 2, 2) in view units, longest first, of an RGB picture with a people mask of any size."""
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

    lines = merge(pieces, gap * diagonal, _WIDEST_OFFSET * diagonal)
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
