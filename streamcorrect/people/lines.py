"""Straight edges of a perspective view, away from people."""

import cv2
import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.warp.mesh import nodes_of, to_units

# Lengths are shares of the picture's diagonal.
_SHORTEST_PIECE = 0.012
_SHORTEST_LINE = 0.03
_WIDEST_GAP = 0.03
_WIDEST_OFFSET = 0.002
_PEOPLE_MARGIN = 0.005
_MOST_PIECES = 300
_MOST_LINES = 120


def find_lines(picture: Array, people: Array) -> Array:
    """Segments (n, 2, 2) in view units, longest first, of an RGB picture with a people mask of any size.

    OpenCV's line segment detector stands in for the paper's L-CNN, and its pieces are merged.
    """
    size = nodes_of(picture)
    diagonal = float(np.hypot(*size))
    hidden = cv2.resize(people.astype(np.float32), size) > 0.5
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    grey[hidden] = 255
    found = cv2.createLineSegmentDetector(quant=1.5).detect(grey)[0]
    if found is None:
        return np.zeros((0, 2, 2))
    pieces = _longest(found.reshape(-1, 2, 2).astype(float), _SHORTEST_PIECE * diagonal, _MOST_PIECES)

    # Whiting people out draws edges around them, which are no lines of the scene.
    margin = 2 * round(_PEOPLE_MARGIN * diagonal) + 1
    near_people = cv2.dilate(hidden.astype(np.uint8), np.ones((margin, margin), np.uint8))
    samples = np.linspace(pieces[:, 0], pieces[:, 1], 9).round().clip(0, np.subtract(size, 1)).astype(int)
    pieces = pieces[near_people[samples[..., 1], samples[..., 0]].mean(axis=0) < 0.5]

    lines = merge(pieces, _WIDEST_GAP * diagonal, _WIDEST_OFFSET * diagonal)
    return to_units(_longest(lines, _SHORTEST_LINE * diagonal, _MOST_LINES), size)


def merge(pieces: Array, gap: float, offset: float) -> Array:
    """Join collinear pieces (n, 2, 2), given longest first, that lie within `gap` of each other."""
    ends = pieces @ np.array([1, 1j])
    directions = (ends[:, 1] - ends[:, 0]) / np.abs(ends[:, 1] - ends[:, 0])
    # Every piece in the frame of every other: real along it, imaginary across.
    local = (ends[None] - ends[:, :1, None]) / directions[:, None, None]
    collinear = np.abs(local.imag).max(axis=2) <= offset
    unused = np.ones(len(pieces), bool)
    lines = []
    for seed in range(len(pieces)):
        if not unused[seed]:
            continue
        candidates = np.flatnonzero(collinear[seed] & unused)
        spans = np.sort(local[seed, candidates].real, axis=1)
        low, high, joined = 0.0, float(local[seed, seed, 1].real), 0
        while (near := (spans[:, 0] <= high + gap) & (spans[:, 1] >= low - gap)).sum() > joined:
            low, high, joined = spans[near, 0].min(), spans[near, 1].max(), near.sum()
        unused[candidates[near]] = False
        lines.append(ends[seed, 0] + directions[seed] * np.array([low, high]))
    merged = np.array(lines, complex).reshape(-1, 2)
    return np.stack([merged.real, merged.imag], axis=-1)


def _longest(segments: Array, shortest: float, most: int) -> Array:
    lengths = np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1)
    order = np.argsort(-lengths, kind="stable")[:most]
    return segments[order[lengths[order] >= shortest]]
