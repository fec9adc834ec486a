"""Each frame becomes a record of how the camera turned since the one before."""

from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from streamcorrect.analysis.motion.corners import Corners
from streamcorrect.analysis.motion.pace import Pace
from streamcorrect.analysis.motion.record import Motion
from streamcorrect.analysis.motion.rotation import turn_between
from streamcorrect.arrays import Array, Mask, Rays, Units
from streamcorrect.geometry.mesh import sample, to_units
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.model import Lens
from streamcorrect.media.picture import Picture

_PIXELS = 640 * 360
_DISTRUST = 0.97  # of a point on a person, or on something that the camera carries
_FORGIVING = 0.93  # a frame
_AT_REST = 0.05  # pixels

_scaled = lru_cache(maxsize=4)(Lens.scaled)


@dataclass(frozen=True, eq=False)
class _Tracks:
    time: float
    corners: Corners
    points: Array  # (n, 2), the oldest first
    rays: Rays
    velocities: Rays  # that the last turn did not explain; NaN where there is none
    carried: Array  # from 0 to 1: how lately each stayed in place while the world moved


class Tracker:
    def __init__(self, footage: Footage) -> None:
        shrink = max(1, round((footage.size[0] * footage.size[1] / _PIXELS) ** 0.5))  # whole steps are much faster
        self._size = (max(2, footage.size[0] // shrink), max(2, footage.size[1] // shrink))
        self._orientation = footage.orientation
        self._last: _Tracks | None = None
        self._pace = Pace()
        self._unrest = 0.0  # the largest recent turn, in pixels

    def __call__(self, picture: Picture, time: float, lens: Lens, people: Mask | None) -> Motion:
        """`lens` is upright, and `people` are those last seen."""
        lens = _scaled(lens, self._orientation.pair(self._size))
        corners = Corners(np.ascontiguousarray(self._orientation.upright(picture.grey(self._size))), lens)
        nothing = np.zeros((0, 3))
        motion, tracks = (
            Motion(time),
            _Tracks(time, corners, np.zeros((0, 2), np.float32), nothing, nothing, np.zeros(0)),
        )
        step = self._pace.step_to(time)
        if self._last:
            motion, tracks = self._followed(self._last, tracks, step, lens, people)
        self._last = _refilled(tracks, lens)
        return motion

    def _followed(
        self, last: _Tracks, now: _Tracks, step: float, lens: Lens, people: Mask | None
    ) -> tuple[Motion, _Tracks]:
        points, found = now.corners.found_again(last.corners, last.points)
        places, pixel = to_units(last.points[found], lens.size), 1 / min(lens.focal)
        before, after = last.rays[found], lens.rays(points[found].astype(float))
        suspect = np.maximum(last.carried[found], _on_people(people, places))
        turned = turn_between(before, after, 1 - _DISTRUST * suspect, pixel, self._unrest < _AT_REST)
        if not turned:
            return Motion(now.time), now

        rotation, weights = turned
        turn = cv2.Rodrigues(rotation)[0][:, 0]
        self._unrest = max(float(np.linalg.norm(turn)) / pixel, self._unrest / 2)
        if rests := self._unrest < _AT_REST:
            rotation, turn = np.eye(3), np.zeros(3)
        expected, moved = (np.linalg.norm(rays - before, axis=1) for rays in (before @ rotation, after))
        carried = np.maximum((expected > 0.7 * pixel) & (moved < 0.3 * expected), _FORGIVING * last.carried[found])

        velocities = (after @ rotation.T - before) / step
        kinks = velocities - last.velocities[found]
        telling = np.isfinite(kinks[:, 0]) & (np.maximum(suspect, carried) < 0.5) & (not rests)
        motion = Motion(
            now.time,
            turn,
            np.average(places, axis=0, weights=weights),
            np.column_stack([places, kinks])[telling].astype(np.float16),
        )
        return motion, replace(now, points=points[found], rays=after, velocities=velocities @ rotation, carried=carried)


def _refilled(tracks: _Tracks, lens: Lens) -> _Tracks:
    kept, fresh = tracks.corners.spread(tracks.points)
    return replace(
        tracks,
        points=np.concatenate([tracks.points[kept], fresh]),
        rays=np.concatenate([tracks.rays[kept], lens.rays(fresh.astype(float))]),
        velocities=np.concatenate([tracks.velocities[kept], np.full((len(fresh), 3), np.nan)]),
        carried=np.concatenate([tracks.carried[kept], np.zeros(len(fresh))]),
    )


def _on_people(people: Mask | None, places: Units) -> Array:
    return np.zeros(len(places)) if people is None else sample(people[..., None], places)[:, 0] > 0.2
