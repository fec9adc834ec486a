"""Which of the tracked points are the scene, whose motion is the camera's.

Where some points stay and others move, either something is passing a camera at rest, or the scene is moving behind
something that the camera carries, such as a dashboard or a burnt-in date. Two things tell these apart. The scene's
points have agreed with the camera's motion before, and what passes has not. And a scene that moves shakes, all of it
together, while what passes glides.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from streamcorrect.analysis.motion.rotation import FEWEST, best_rotation, consensus, lengths, refined
from streamcorrect.arrays import Array, Rays, Units

_NEWCOMER = 0.06  # the weight of a point with no standing
_FEWEST_STILL = 5
_AT_REST, _WANDER = 0.05, 0.3  # pixels: in one frame, and in all of the last few
_FORGETTING = 0.93  # a frame
_HABIT = {True: 0.2, False: 1.5}  # the weight of points that move, if the camera was at rest and if it was not
_LONGEST_HIDDEN = 60  # frames for which a camera is taken to go on resting, though the scene is covered
_WIDE, _MANY = 0.5, 0.25  # shares of the frame's width and of the points, that a scene behind something takes up
_SHAKE, _TOGETHER = 0.12, 0.5  # pixels of acceleration, and the most of that by which points may differ
_ALL, _PROOF = 0.85, 5  # so many of the points, still for so many frames, prove that the camera rests


@dataclass(frozen=True, eq=False)
class Points:
    """Those that were tracked from one frame to the next."""

    places: Units
    before: Rays
    after: Rays
    accelerations: Rays  # the second difference of each ray; NaN for a new point
    is_still: Array
    trust: Array  # it is low on people, and on what the camera carries
    standing: Array  # from 0 to 1: how well each has lately agreed with the camera's motion


class Scene:
    """Through frames that follow each other. `pixel` is the angle of one, in radians."""

    def __init__(self) -> None:
        #: Whether the camera's last rotation is too small to be told from noise.
        self.is_resting = True
        #: The rotation of many points that moved together in the last frame, and were not believed.
        self.rival: Array | None = None
        self._unrest, self._wander = 0.0, np.zeros(3)  # pixels
        self._shakiness = 0.0  # how often the points that move have lately shaken together
        self._proof = self._hidden = 0  # frames

    def is_hidden(self, points: Points, pixel: float) -> bool:
        """Whether something has come to cover all that a resting camera saw. Call it first, for each frame."""
        self._watch(points, pixel)
        is_covered = points.is_still.sum() < _FEWEST_STILL and (points.standing > 0.3).sum() < FEWEST
        self._hidden = self._hidden + 1 if is_covered and self.is_resting and self._proof >= _PROOF else 0
        return 0 < self._hidden < _LONGEST_HIDDEN

    def rotation(self, points: Points, pixel: float) -> tuple[Array, Array] | None:
        """The camera's, as a matrix, and each point's weight in it; None if the points agree on none."""
        if len(points.before) < FEWEST:
            return None
        guess, weights = self._guess(points, pixel)
        found = refined(guess, points.before, points.after, weights, pixel)
        if not found and points.is_still[weights > 0].all():
            found = np.eye(3), weights
        if found:
            self._settle(cv2.Rodrigues(found[0])[0][:, 0] / pixel)
        return found

    def _guess(self, points: Points, pixel: float) -> tuple[Array, Array]:
        before, after, still, self.rival = points.before, points.after, points.is_still, None
        weights = points.trust * (_NEWCOMER + points.standing)
        if still.sum() < _FEWEST_STILL:
            return consensus(before, after, weights, pixel), weights
        if (~still).sum() >= FEWEST:
            moving = consensus(before[~still], after[~still], weights[~still], pixel)
            follows = ~still & (lengths(before - after @ moving.T) < pixel)
            for_moving = _presence(points.places, points.trust * points.standing * follows)
            creeps = np.linalg.norm(cv2.Rodrigues(moving)[0]) < _WANDER * pixel  # as clouds do in a time-lapse
            outweighs = _HABIT[self.is_resting or bool(creeps)] * for_moving > _presence(points.places, weights * still)
            if outweighs or (self._shakiness > 0.5 and self._proof < _PROOF):
                return moving, weights * ~still
            if follows.sum() > _MANY * len(still) / 2 and self._proof < _PROOF:
                self.rival = best_rotation(before, after, weights * follows)
        return np.eye(3), weights * still

    def _watch(self, points: Points, pixel: float) -> None:
        moving = ~points.is_still
        if points.is_still.sum() > _ALL * len(moving):
            self._proof += 1
        elif (moving & (points.standing * points.trust > 0.5)).sum() > _MANY * len(moving) or not self.is_resting:
            self._proof = 0  # what had been still is moving itself, and is not just being covered
        has_two_layers = points.is_still.sum() >= _FEWEST_STILL
        self._shakiness += 0.25 * ((has_two_layers and _shake_together(points, pixel)) - self._shakiness)

    def _settle(self, turn: Array) -> None:
        """A rotation that is small, and that adds up to nothing, is noise."""
        size = float(np.linalg.norm(turn))
        self._unrest, self._wander = max(size, self._unrest / 2), (_FORGETTING * self._wander + turn).clip(-2, 2)
        is_noise = self._unrest < _WANDER and float(np.linalg.norm(self._wander)) < _WANDER
        self.is_resting = self._unrest < _AT_REST or is_noise


def _shake_together(points: Points, pixel: float) -> bool:
    """Whether the points that move lie all across the frame, and were jolted as one."""
    chosen = ~points.is_still & np.isfinite(points.accelerations[:, 0]) & (points.trust > 0.5)
    if chosen.sum() < max(2 * FEWEST, _MANY * len(chosen)):
        return False
    if np.ptp(np.percentile(points.places[chosen, 0], (5, 95))) < 2 * _WIDE:
        return False
    rays, accelerations = points.before[chosen], points.accelerations[chosen]
    sizes = lengths(accelerations)
    weights = 1 / (1 + (sizes / (3 * np.median(sizes) + 1e-12)) ** 4)
    jolts = rays @ best_rotation(rays, rays + accelerations, weights) - rays
    if np.median(lengths(accelerations - jolts)) > _TOGETHER * np.median(sizes):
        return False
    # A lorry's speed seems to change wherever a frame is dropped, so only a jolt across a quick motion counts.
    moves = (points.after - points.before)[chosen]
    is_quick = np.median(lengths(moves)) > 4 * pixel
    across = lengths(np.cross(jolts, moves)) / (lengths(moves) + 1e-12) if is_quick else lengths(jolts)
    return bool(np.median(across) > _SHAKE * pixel)


def _presence(places: Units, weights: Array) -> float:
    """How much of the picture some points stand for. The scene is the thing that is all around."""
    if np.count_nonzero(weights) < _FEWEST_STILL:
        return 0
    spread = np.linalg.det(np.cov(places.T, aweights=weights, bias=True))
    return float(np.sqrt(max(spread, 0) * weights.sum()))
