"""Vanishing points: the directions that many edges share.

Edges converge only under the right lens, and a building's directions are at right angles only at its focal length.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from streamcorrect.arrays import Array

_MOST_SEGMENTS, _SEEDS = 300, 36  # the longest; and of those, the ones whose crossings are tried
_MOST_POINTS = 4
_END_NOISE, _LEAST_NOISE = 0.002, 0.006  # half-diagonals; radians
_SHARE = 0.2  # the odds that a segment belongs to a given point
_CHANCE_GAIN, _LEAST_GAIN = 10.0, 16.0  # what some point gains in any clutter, and one that is believed
_FEWEST_SEGMENTS = 5
_SAME_LINE = 0.025  # half-diagonals
_CENTRE_DOUBT, _SQUARENESS = 0.02, 0.012  # half-diagonals; radians
# How often two directions are at right angles, if one is the vertical, and if neither is.
_SQUARE_TO_VERTICAL, _SQUARE_OTHERWISE = 0.9, 0.35
_MOST_ROLL = np.tan(np.radians(20))


@dataclass(frozen=True)
class VanishingPoint:
    at: Array  # homogeneous, of length 1
    covariance: Array

    @property
    def is_vertical(self) -> bool:
        x, y, z = np.abs(self.at)
        return bool(x < _MOST_ROLL * y and y > 0.8 * z)


@dataclass(frozen=True)
class _Segments:
    middles: Array  # (n, 2)
    lines: Array  # (n, 3), whose product with a point is its distance
    lengths: Array
    weights: Array

    @classmethod
    def of(cls, ends: Array) -> "_Segments":
        lengths, middles = np.hypot(*(ends[:, 1] - ends[:, 0]).T), ends.mean(axis=1)
        normals = (ends[:, 1] - ends[:, 0])[:, ::-1] * (1, -1) / lengths[:, None]
        lines = np.column_stack([normals, -(normals * middles).sum(axis=1)])
        # Both sides of a pole, and its pieces, agree with any point on it, so they count as one.
        apart = np.abs(lines[:, :2] @ middles.T + lines[:, 2:])
        alike = (np.maximum(apart, apart.T) < _SAME_LINE) & (np.abs(normals @ normals.T) > 0.998)
        return cls(middles, lines, lengths, alike.sum(axis=1) ** -0.7)

    @property
    def noise(self) -> Array:
        return np.hypot(_END_NOISE / self.lengths, _LEAST_NOISE)

    def agreement(self, points: Array) -> tuple[Array, Array]:
        """The odds (points, segments) that each segment aims at each point, and its distance from it."""
        z = points[:, 2:]
        reach = np.hypot(points[:, :1] - z * self.middles[:, 0], points[:, 1:2] - z * self.middles[:, 1]) + 1e-9
        misses = points @ self.lines.T / reach / self.noise
        beyond = reach > 0.8 * self.lengths * np.abs(z)  # or it is a corner, where the segments simply end
        return beyond * _SHARE * np.sqrt(np.pi / 2) / self.noise * np.exp(-(misses**2) / 2), reach


def vanishing_points(ends: Array) -> list[VanishingPoint]:
    """Of one picture's straight segments (n, 2, 2), in half-diagonals from the optical centre of a perspective view."""
    return [point for point, _ in _search(_Segments.of(ends[_longest(ends)]), _LEAST_GAIN)]


def convergence_gained(seen: Array, undone: Array) -> float:
    """How much better segments aim at a few shared points once a lens is `undone`, as a log-likelihood."""
    chosen = _longest(seen)
    before = _Segments.of(seen[chosen])
    # Their noise is the source's, or the lens that enlarges most would win.
    after = replace(_Segments.of(undone[chosen]), lengths=before.lengths, weights=before.weights)
    gains = [sum(gain - _CHANCE_GAIN for _, gain in _search(segments, _CHANCE_GAIN)) for segments in (before, after)]
    return gains[1] - gains[0]


def _longest(ends: Array) -> Array:
    return np.argsort(-np.hypot(*(ends[:, 1] - ends[:, 0]).T), kind="stable")[:_MOST_SEGMENTS]


def _search(segments: _Segments, least_gain: float) -> Iterator[tuple[VanishingPoint, float]]:
    """Each point takes its segments from those that are left."""
    weights = segments.weights
    for _ in range(_MOST_POINTS):
        if np.count_nonzero(weights) < _FEWEST_SEGMENTS:
            return
        seeds = segments.lines[weights > 0][:_SEEDS]
        first, second = np.triu_indices(len(seeds), 1)
        crossings = np.cross(seeds[first], seeds[second])
        crossings /= np.linalg.norm(crossings, axis=1, keepdims=True) + 1e-12
        point = crossings[np.argmax(np.log1p(segments.agreement(crossings)[0]) @ weights)]
        for _ in range(4):
            (odds,), (reach,) = segments.agreement(point[None])
            belonging = weights * odds / (1 + odds)
            strengths, axes = np.linalg.eigh(
                segments.lines.T * belonging / (reach * segments.noise) ** 2 @ segments.lines
            )
            point = axes[:, 0]
        # Among many segments, some agree with any point by chance.
        gain = np.log1p(odds) @ weights - 0.05 * weights.sum()
        if gain < least_gain or belonging.sum() < _FEWEST_SEGMENTS - 1:
            return
        yield VanishingPoint(point, axes[:, 1:] / (strengths[1:] + 1e-9) @ axes[:, 1:].T), float(gain)
        weights = weights * (odds < 0.05)


def squareness(points: list[VanishingPoint], focals: Array) -> Array:
    """The log-likelihood of each focal length, in half-diagonals. The points are of an upright picture."""
    scales = np.stack([np.ones_like(focals), np.ones_like(focals), focals], axis=-1)
    vertical, total = next((point for point in points if point.is_vertical), None), np.zeros(len(focals))
    for pair in combinations(points, 2):
        lengths = [np.linalg.norm(point.at * scales, axis=1) for point in pair]
        cosine = scales**2 @ (pair[0].at * pair[1].at) / lengths[0] / lengths[1]
        variance = np.full(len(focals), _SQUARENESS**2)
        for point, other in (pair, pair[::-1]):
            slope = scales**2 * other.at / (lengths[0] * lengths[1])[:, None]
            variance += 2 * np.einsum("fi,ij,fj->f", slope, point.covariance, slope)
            variance += (_CENTRE_DOUBT * point.at[2]) ** 2 * (slope[:, :2] ** 2).sum(axis=1)
        share = _SQUARE_TO_VERTICAL if any(point is vertical for point in pair) else _SQUARE_OTHERWISE
        density = 2 / np.pi / np.sqrt(3 * variance) / (1 + cosine**2 / 3 / variance) ** 2  # Student's, for long tails
        total += np.log(1 - share + share * 2 * density)
    return total
