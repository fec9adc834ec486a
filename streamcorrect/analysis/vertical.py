"""Which way is down in one picture. The student says roughly, and upright lines or a horizon then say exactly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from streamcorrect.analysis.motion.measured import ShotMotion
from streamcorrect.arrays import Array, Rays, Units
from streamcorrect.geometry.mesh import to_pixels
from streamcorrect.lens.cues import learned_down, stem_thumbnail
from streamcorrect.lens.estimation.vanishing import vanishing_points
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.model import Lens
from streamcorrect.media.picture import Picture
from streamcorrect.networks.student import Student

LEARNED = "the student"
SLOPE = np.radians(2.5)  # by which a hillside misleads the student, however often it is seen
OF_ROLL = 0.5  # the share of a learned down's spread that is in its roll

_UNAIDED = np.radians([35, 45])  # a roll and a pitch; past these, level lines could pass for upright ones
_TRUSTED = np.radians(8)  # the spread beyond which a learned down is too often far out to be used alone
_VOUCHES = np.radians(14)  # that of one which can still tell upright lines from others
_USELESS = np.radians(25)  # and that of one which shows a picture to have no down that can be trusted
_INSIDE = 0.98
_AGREES = 2.5  # spreads
_SLACK = np.radians(1)
_MOST_DOUBT = np.radians(0.5)  # of the roll
_BUILT_TRUE, _SQUARE = np.radians(0.2), np.radians(2.5)  # how far a building usually is from true, and at most
_LAID_TRUE = np.radians(0.5)  # how far a kerb or a fence usually is from level
_HORIZON_SPREAD = np.radians(1.2)  # it may be only a shore or a wall
_HORIZON_SPAN = 0.55  # of the view's width
_ALONE = 0.6  # of its length, which no line that disagrees with a horizon may reach


@dataclass(frozen=True, eq=False)
class Down:
    """Unit rays in the upright camera's axes. Each errs by less than its spread, in radians, two times in three."""

    lines: Rays | None = None
    lines_spread: float = 0.005
    learned: Rays | None = None
    learned_spread: float = 0.1
    lines_covariance: Array | None = None  # (3, 3), where they have only narrowed the learned ray

    def covariance(self, kind: str) -> Array:
        """Of the error of one of its `sightings`."""
        if kind != LEARNED or self.learned is None:
            return self.lines_spread**2 * np.eye(3) if self.lines_covariance is None else self.lines_covariance
        across = _toward(np.cross(self.learned, (0, 0, 1)))
        return self.learned_spread**2 * (np.eye(3) - (1 - OF_ROLL**2) * np.outer(across, across))

    @property
    def sightings(self) -> list[tuple[str, Rays, float]]:
        """Each kind of evidence that there is, with its ray and its spread."""
        kinds = ("lines", self.lines, self.lines_spread), (LEARNED, self.learned, self.learned_spread)
        return [(name, ray, spread) for name, ray, spread in kinds if ray is not None and spread < _TRUSTED]


class DownFinder:
    """With no `student`, only lines are used, and only for a camera that is roughly upright."""

    def __init__(self, footage: Footage, student: Student | None = None) -> None:
        self._footage, self._student = footage, student

    def __call__(self, picture: Picture, lines: Units | None, lens: Lens) -> Down | None:
        """`lens` is upright."""
        if not self._student:
            return down_from(lines, lens, None)
        return down_from(lines, lens, learned_down(self._student.cues(stem_thumbnail(picture, self._footage)), lens))


def down_from(lines: Units | None, lens: Lens, learned: tuple[Rays, float] | None) -> Down | None:
    """Lines count only where they agree with the `learned` ray, given its spread."""
    if learned and learned[1] > _USELESS:
        return None
    lines = np.zeros((0, 2, 2)) if lines is None else lines
    is_inside = (np.abs(lines.mean(axis=1)) < _INSIDE).all(axis=1)  # the frame's edge and its streaks are no evidence
    ends = lens.rays(to_pixels(lines[is_inside], lens.size))
    ends, prior = ends[(ends[..., 2] > 0.1).all(axis=1)], _Prior(*learned or (np.array([0.0, 1, 0]), None))
    found = None
    if len(ends):
        directions = _directions(ends, lens)
        found = _by_vanishing_points(directions, prior) or _by_level_directions(directions, prior)
        found = found or _by_horizon(ends, lens, prior)
    down = Down(learned=learned[0].astype(np.float32), learned_spread=learned[1]) if learned else None
    if not found:
        return down
    covariance = None if found.covariance is None else found.covariance.astype(np.float32)
    return replace(
        down or Down(), lines=found.ray.astype(np.float32), lines_spread=found.spread, lines_covariance=covariance
    )


def typical_roll(shot: ShotMotion, downs: Sequence[Down]) -> float | None:
    """The median of a shot's roll from level, in degrees, by the best evidence that there is."""
    lines = [down.lines for down in downs if down.lines is not None]
    learned = [down.learned for down in downs if down.learned is not None and down.learned_spread < _VOUCHES / 3]
    felt = np.zeros((0, 3)) if shot.gravity is None else shot.gravity[shot.gravity.any(axis=1)].astype(float)
    for rays in (lines if 2 * len(lines) >= len(downs) else [], _toward(felt), lines, learned):
        if len(rays):
            return float(np.degrees(np.median(np.arctan2(*np.transpose(rays)[:2]))))
    return None


class _Prior(NamedTuple):
    ray: Rays
    spread: float | None  # None if the camera is only assumed to be upright

    def allows(self, down: Rays) -> bool:
        if self.spread is not None and down @ self.ray < np.cos(_AGREES * self.spread + _SLACK):
            return False
        is_upright = abs(np.arctan2(down[0], down[1])) < _UNAIDED[0] and abs(down[2]) < np.sin(_UNAIDED[1])
        return bool(is_upright or (self.spread is not None and self.spread < _VOUCHES))


class _Found(NamedTuple):
    ray: Rays
    spread: float  # of its roll
    covariance: Array | None = None


class _Direction(NamedTuple):
    ray: Rays
    covariance: Array


def _by_vanishing_points(directions: list[_Direction], prior: _Prior) -> _Found | None:
    """Upright lines meet at the vertical, and level ones at right angles to it. The guess that most of them bear out
    wins; two level directions make one only if they are square to each other, as a floor's are."""
    guesses = [each.ray for each in directions]
    guesses += [np.cross(a.ray, b.ray) for a, b in combinations(directions, 2) if abs(a.ray @ b.ray) < _SQUARE]
    likely = [down for guess in guesses if prior.allows(down := _toward(guess, prior.ray))]
    if not likely:
        return None
    evidence = max((_bearing_out(down, directions) for down in likely), key=len)
    if 2 * len(evidence) < len(directions):  # a curtain's folds, say, which the room contradicts
        return None
    strengths, axes = np.linalg.eigh(np.sum(evidence, axis=0))
    down = _toward(axes[:, 0], prior.ray)
    sideways = np.array([down[1], -down[0], 0]) / max(1 - down[2] ** 2, 1e-6)
    doubt = float(np.sqrt(np.square(sideways @ axes[:, 1:]) @ (1 / (strengths[1:].clip(0) + 1e-9))))
    return _Found(down, float(np.hypot(_BUILT_TRUE, doubt))) if doubt < _MOST_DOUBT else None


def _by_level_directions(directions: list[_Direction], prior: _Prior) -> _Found | None:
    """Even one level direction narrows a learned down: the farther to the side it lies, the more it says of roll."""
    if prior.spread is None or prior.spread > _TRUSTED:
        return None
    across = _toward(np.cross(prior.ray, (0, 0, 1)))
    axes = np.stack([across, np.cross(across, prior.ray)])  # of roll and pitch
    information, pulls = (
        np.diag(np.array([np.hypot(OF_ROLL * prior.spread, SLOPE / 2), prior.spread]) ** -2),
        np.zeros(2),
    )
    before = 2 * np.trace(information)
    for ray, covariance in directions:
        variance, slopes = prior.ray @ covariance @ prior.ray + _LAID_TRUE**2, axes @ ray
        if (ray @ prior.ray) ** 2 < _AGREES**2 * (variance + slopes @ np.linalg.solve(information, slopes)):
            information = information + np.outer(slopes, slopes) / variance
            pulls -= slopes * (ray @ prior.ray) / variance
    spread = float(np.linalg.inv(information)[0, 0] ** 0.5)
    down = _toward(prior.ray + np.linalg.solve(information, pulls) @ axes, prior.ray)
    covariance = axes.T @ np.linalg.solve(information, axes) + prior.spread**2 * np.outer(down, down)
    return _Found(down, spread, covariance) if np.trace(information) > before else None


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


def _by_horizon(ends: Rays, lens: Lens, prior: _Prior) -> _Found | None:
    """One line across most of the view, with no rival. The edges of a table or a road come in pairs."""
    normals = _toward(np.cross(ends[:, 0], ends[:, 1]), prior.ray)
    lengths = np.arccos((ends[:, 0] * ends[:, 1]).sum(axis=1).clip(-1, 1))
    longest = int(lengths.argmax())
    rolls = np.arctan2(normals[:, 0], normals[:, 1])
    rivals = (np.abs(rolls - rolls[longest]) > 2 * _MOST_DOUBT) & (lengths > _ALONE * lengths[longest])
    spans_view = lengths[longest] > _HORIZON_SPAN * np.radians(lens.field_of_view()[0])
    is_horizon = spans_view and not rivals.any() and prior.allows(normals[longest])
    return _Found(normals[longest], _HORIZON_SPREAD) if is_horizon else None


def _toward(vectors: Rays, ray: Rays | tuple[int, int, int] = (0, 1, 0)) -> Rays:
    """Of length 1, and reversed where they point away from the `ray`."""
    return vectors / np.copysign(np.linalg.norm(vectors, axis=-1) + 1e-12, vectors @ ray)[..., None]
