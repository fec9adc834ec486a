"""Which way is down, from the upright lines in a picture or else from its horizon."""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from streamcorrect.arrays import Array, Rays, Units
from streamcorrect.geometry.mesh import to_pixels
from streamcorrect.lens.estimation.vanishing import vanishing_points
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.model import Lens
from streamcorrect.media.picture import Picture
from streamcorrect.networks.student import Student

_MOST_ROLL, _MOST_PITCH = np.radians(35), np.radians(45)  # past these, level lines could pass for upright ones
_MOST_DOUBT = np.radians(0.5)  # of the roll
_BUILT_TRUE, _SQUARE = np.radians(0.2), np.radians(2.5)  # how far a building usually is from true, and at most
_HORIZON_SPAN = 0.55  # of the view's width
_ALONE = 0.6  # of its length, which no line that disagrees with a horizon may reach


@dataclass(frozen=True, eq=False)
class Down:
    """What one picture shows of the way down, in the upright camera's axes."""

    lines: Rays | None = None  # its length is its weight


class DownFinder:
    def __init__(self, footage: Footage, student: Student | None = None) -> None:
        self._footage, self._student = footage, student

    def __call__(self, picture: Picture, lines: Units | None, lens: Lens) -> Down | None:
        """`lens` is upright."""
        down = None if lines is None else downward(lines, lens)
        return None if down is None else Down(down)


class _Direction(NamedTuple):
    ray: Rays
    covariance: Array


def downward(lines: Units, lens: Lens) -> Rays | None:
    """In the upright camera's frame. Its length is its weight, at most 1. None if the lines do not say."""
    ends = lens.rays(to_pixels(lines, lens.size))
    ends = ends[(ends[..., 2] > 0.1).all(axis=1)]
    if not len(ends):
        return None
    down = _by_vanishing_points(ends, lens)
    return _by_horizon(ends, lens) if down is None else down


def _by_vanishing_points(ends: Rays, lens: Lens) -> Rays | None:
    """Upright lines meet at the vertical, and level ones at right angles to it. The guess that most of them bear out
    wins; two level directions make one only if they are square to each other, as a floor's are."""
    directions = _directions(ends, lens)
    guesses = [each.ray for each in directions]
    guesses += [np.cross(a.ray, b.ray) for a, b in combinations(directions, 2) if abs(a.ray @ b.ray) < _SQUARE]
    likely = [down for down in map(_pointing_down, guesses) if _is_likely(down)]
    if not likely:
        return None
    evidence = max((_bearing_out(down, directions) for down in likely), key=len)
    if 2 * len(evidence) < len(directions):  # a curtain's folds, say, which the room contradicts
        return None
    strengths, axes = np.linalg.eigh(np.sum(evidence, axis=0))
    down = _pointing_down(axes[:, 0])
    sideways = np.array([down[1], -down[0], 0]) / (1 - down[2] ** 2)
    doubt = float(np.sqrt(np.square(sideways @ axes[:, 1:]) @ (1 / (strengths[1:].clip(0) + 1e-9))))
    return down * _BUILT_TRUE**2 / (_BUILT_TRUE**2 + doubt**2) if doubt < _MOST_DOUBT else None


def _directions(ends: Rays, lens: Lens) -> list[_Direction]:
    half_diagonal = np.hypot(*np.divide(lens.size, lens.focal)) / 2
    directions = []
    for point in vanishing_points(ends[..., :2] / ends[..., 2:] / half_diagonal):
        scales = np.array([half_diagonal, half_diagonal, 1])
        scales /= np.linalg.norm(scales * point.at)
        covariance = point.covariance * np.outer(scales, scales) + _BUILT_TRUE**2 * np.eye(3)
        directions.append(_Direction(scales * point.at, covariance))
    return directions


def _bearing_out(down: Rays, directions: list[_Direction]) -> list[Array]:
    """The information (3, 3) of each direction that is upright or level, if this is down."""
    found = []
    for ray, covariance in directions:
        if np.linalg.norm(np.cross(ray, down)) < _SQUARE:
            across = np.eye(3) - np.outer(ray, ray)
            found.append(np.linalg.pinv(across @ covariance @ across, rtol=1e-9))
        elif abs(ray @ down) < _SQUARE:
            found.append(np.outer(ray, ray) / (down @ covariance @ down))
    return found


def _by_horizon(ends: Rays, lens: Lens) -> Rays | None:
    """One line across most of the view, with no rival. The edges of a table or a road come in pairs."""
    normals = _pointing_down(np.cross(ends[:, 0], ends[:, 1]))
    lengths = np.arccos((ends[:, 0] * ends[:, 1]).sum(axis=1).clip(-1, 1))
    longest = int(lengths.argmax())
    rolls = np.arctan2(normals[:, 0], normals[:, 1])
    rivals = (np.abs(rolls - rolls[longest]) > 2 * _MOST_DOUBT) & (lengths > _ALONE * lengths[longest])
    spans_view = lengths[longest] > _HORIZON_SPAN * np.radians(lens.field_of_view()[0])
    return normals[longest] / 4 if spans_view and not rivals.any() and _is_likely(normals[longest]) else None


def _pointing_down(vectors: Rays) -> Rays:
    return vectors / np.copysign(np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12, vectors[..., 1:2])


def _is_likely(down: Rays) -> bool:
    return bool(abs(np.arctan2(down[0], down[1])) < _MOST_ROLL and abs(down[2]) < np.sin(_MOST_PITCH))
