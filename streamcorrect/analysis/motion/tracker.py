"""Each frame becomes a record of how the camera rotated since the one before."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from streamcorrect.analysis.motion.corners import Corners
from streamcorrect.analysis.motion.record import Motion
from streamcorrect.analysis.motion.rotation import FEWEST, lengths
from streamcorrect.analysis.motion.scene import Points, Scene
from streamcorrect.arrays import Array, Mask, Rays, Units
from streamcorrect.geometry.mesh import sample, to_units
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.model import Lens
from streamcorrect.media.picture import Picture

_PIXELS = 640 * 360
_DISTRUST = 0.97  # of a point on a person, or on something that the camera carries
_FORGETTING = 0.93  # a frame
_STAYED, _DRIFTED = 0.3, 0.6  # pixels that a still point may move: in one frame, and in all of the last few
_LEARNING = 0.15  # of a point's standing, at each frame
_FIRST_STANDING = 0.5  # of points that have none to be compared with
_FINEST = 0.1  # pixels

_scaled = lru_cache(maxsize=4)(Lens.scaled)


class _Tracks(NamedTuple):
    """A row for each point, the oldest first."""

    points: Array  # pixels
    rays: Rays
    moves: Rays  # since the frame before; NaN for a new point
    unexplained: Rays  # the part of that which the camera's rotation did not cause
    drifts: Rays  # the sum of the last few moves
    carried: Array  # from 0 to 1: how lately it stayed in place while the scene moved
    standing: Array

    @classmethod
    def new(cls, points: Array, lens: Lens, standing: float) -> "_Tracks":
        unknown, zeros = np.full((len(points), 3), np.nan), np.zeros(len(points))
        rays = lens.rays(points.astype(float))
        return cls(points, rays, unknown, unknown, np.zeros_like(rays), zeros, zeros + standing)

    def rows(self, chosen: Array) -> "_Tracks":
        return _Tracks(*(column[chosen] for column in self))


class Tracker:
    def __init__(self, footage: Footage) -> None:
        shrink = max(1, round((footage.size[0] * footage.size[1] / _PIXELS) ** 0.5))  # whole steps are much faster
        self._size = (max(2, footage.size[0] // shrink), max(2, footage.size[1] // shrink))
        self._orientation = footage.orientation
        self._last: tuple[Corners, _Tracks] | None = None
        self._scene = Scene()

    def __call__(self, picture: Picture, time: float, lens: Lens, people: Mask | None) -> Motion:
        """`lens` is upright, and `people` are those last seen."""
        lens = _scaled(lens, self._orientation.pair(self._size))
        corners = Corners(np.ascontiguousarray(self._orientation.upright(picture.grey(self._size))), lens)
        motion, tracks = Motion(time), None
        if self._last:
            points, found = corners.found_again(self._last[0], self._last[1].points)
            motion, tracks = self._followed(self._last[1].rows(found), points[found], time, lens, people)
        if tracks is None:
            self._scene = Scene()
            tracks = _Tracks.new(corners.spread(np.zeros((0, 2), np.float32))[1], lens, _FIRST_STANDING)
        else:
            kept, fresh = corners.spread(tracks.points)
            tracks = _Tracks(*map(np.concatenate, zip(tracks.rows(kept), _Tracks.new(fresh, lens, 0), strict=True)))
        self._last = corners, tracks
        return motion

    def _followed(
        self, last: _Tracks, points: Array, time: float, lens: Lens, people: Mask | None
    ) -> tuple[Motion, _Tracks | None]:
        """The tracks are None if they were lost."""
        places, pixel = to_units(last.points, lens.size), 1 / min(lens.focal)
        before, after = last.rays, lens.rays(points.astype(float))
        moves, suspect = after - before, np.maximum(last.carried, _on_people(people, places))
        drifts = (_FORGETTING * last.drifts + moves).clip(-2 * _DRIFTED * pixel, 2 * _DRIFTED * pixel)
        is_still = (lengths(moves) < _STAYED * pixel) & (lengths(drifts) < _DRIFTED * pixel)
        seen = Points(places, before, after, moves - last.moves, is_still, 1 - _DISTRUST * suspect, last.standing)
        if self._scene.is_hidden(seen, pixel):
            return Motion(time), last._replace(points=points, rays=after, moves=moves, drifts=drifts)
        was_undecided = self._scene.is_resting and self._scene.rival is not None
        if not (found := self._scene.rotation(seen, pixel)):
            return Motion(time), None

        rests = self._scene.is_resting
        rotation, weights = np.eye(3) if rests else found[0], found[1]
        unexplained = after @ rotation.T - before
        expected = lengths(before @ rotation - before)
        carried = np.maximum((expected > 0.7 * pixel) & (lengths(moves) < 0.3 * expected), _FORGETTING * last.carried)
        agrees = is_still if rests else lengths(unexplained) < pixel + 0.1 * expected
        standing = last.standing + _LEARNING * (agrees - last.standing)

        accelerations = unexplained - last.unexplained
        telling = (
            np.isfinite(accelerations[:, 0]) & (np.maximum(suspect, carried) < 0.5) & (not (rests or was_undecided))
        )
        motion = Motion(
            time,
            cv2.Rodrigues(rotation)[0][:, 0],
            np.average(places, axis=0, weights=weights),
            places[telling],
            accelerations[telling],
            _support(seen.accelerations[telling], accelerations[telling], pixel),
            max(float(np.median(lengths(unexplained[telling]))) - _FINEST * pixel / 2, 0) if telling.any() else 0.0,
            None if self._scene.rival is None else cv2.Rodrigues(self._scene.rival)[0][:, 0],
        )
        return motion, _Tracks(points, after, moves, unexplained @ rotation, drifts, carried, standing)


def _support(accelerations: Rays, unexplained: Rays, pixel: float) -> float:
    if len(accelerations) < FEWEST:
        return 1.0
    explained, noise = accelerations - unexplained, (_FINEST * pixel) ** 2
    shares = ((accelerations * explained).sum(axis=1) + noise) / (np.square(explained).sum(axis=1) + noise)
    return float(np.median(shares))


def _on_people(people: Mask | None, places: Units) -> Array:
    return np.zeros(len(places)) if people is None else sample(people[..., None], places)[:, 0] > 0.2
