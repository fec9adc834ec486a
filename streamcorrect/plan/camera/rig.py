"""One shot's real camera, with the view that hangs in it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import accumulate, groupby

import numpy as np
from scipy.spatial.transform import Rotation

from streamcorrect.analysis.motion.measured import ShotMotion
from streamcorrect.arrays import Array
from streamcorrect.plan.camera.outline import Outline, Room
from streamcorrect.plan.camera.planned import Wobble
from streamcorrect.plan.compose import Composer, Geometry

GeometryAt = Callable[[float], Geometry]

_RESAMPLED = 0.25  # seconds between the views whose borders are taken for all frames nearby
_BATCH = 1500  # frames


@dataclass(frozen=True, eq=False)
class Rig:
    """Arrays have a row for each frame. A *turn* is the rotation from the virtual camera to the real one, in the axes
    of the view's heading."""

    times: Array
    steps: Array
    rotations: Array  # from each frame's camera to that of the frame before
    real: Rotation  # from the camera to the world
    gazes: Array  # (n, 3, 3): from the view to the virtual camera
    wobble: Wobble
    heading: Array
    magnification: Array  # from true rays to the lens's
    outlines: tuple[Outline, ...]
    outline_of: Array  # (n, 2): each frame's outline, and its view in that

    @classmethod
    def of(cls, motion: ShotMotion, gazes: Array, composer: Composer, geometry_at: GeometryAt) -> "Rig":
        heading, rotations = composer.layout.heading, motion.true_rotations
        real = poses_of(rotations) * Rotation.from_matrix(heading)
        frames = motion.times, motion.steps.astype(float), rotations @ heading, real, gazes
        return cls(*frames, Wobble(), heading, motion.magnification, *_outlines(motion.times, composer, geometry_at))

    @property
    def period(self) -> float:
        return float(np.median(self.steps)) if len(self.steps) else 1.0

    @property
    def half_view(self) -> float:
        """The angle from the middle of the view to its nearest side."""
        border = self.outlines[0].rings[0, 0] / self.magnification
        middle = border.mean(axis=0)
        return float(np.arctan2(np.linalg.norm(np.cross(border, middle), axis=1), border @ middle).min())

    def part(self, frames: slice) -> "Rig":
        fields = (self.wobble.shutter, self.wobble.residuals)
        wobble = Wobble(self.wobble.shutter_direction, *(None if each is None else each[frames] for each in fields))
        arrays = {name: getattr(self, name)[frames] for name in ("times", "rotations", "real", "gazes", "outline_of")}
        return replace(self, steps=self.steps[frames.start : frames.stop - 1], wobble=wobble, **arrays)

    def matrices(self, turns: Rotation) -> Array:
        """Each frame's `Pose.matrix`."""
        rotations = self.heading @ turns.as_matrix() @ self.heading.T
        magnified = rotations * np.outer(self.magnification, 1 / self.magnification)
        return magnified @ self.heading @ self.gazes @ self.heading.T

    def room(self, turns: Rotation, crops: Array) -> Room:
        """Its slopes are by the virtual camera's own axes."""
        matrices, axes, rooms = self.matrices(turns), self.heading @ turns.as_matrix(), []
        batches = self.outline_of[:, 0] + np.arange(len(crops)) // _BATCH
        for frames in np.split(np.arange(len(crops)), np.flatnonzero(np.diff(batches)) + 1):
            outline, views = self.outlines[self.outline_of[frames[0], 0]], self.outline_of[frames, 1]
            poses = self.wobble.pose(frames, matrices[frames])
            rooms.append(outline.room(poses, crops[frames], axes[frames], views, self.magnification))
        return Room(*map(np.concatenate, zip(*rooms, strict=True)))

    def shortfall(self, turns: Rotation, crops: Array) -> Array:
        """As `room` gives it, in little memory."""
        parts = [slice(first, min(first + _BATCH, len(crops))) for first in range(0, len(crops), _BATCH)]
        return np.concatenate([self.part(part).room(turns[part], crops[part]).shortfall for part in parts])


def poses_of(rotations: Array) -> Rotation:
    """From each frame's camera to the first one's."""
    return Rotation.from_matrix(np.array(list(accumulate(Rotation.from_rotvec(rotations).as_matrix(), np.matmul))))


def rotations_of(poses: Rotation) -> Array:
    """From each pose to the next, as rotation vectors."""
    matrices = poses.as_matrix()
    return Rotation.from_matrix(matrices[:-1].swapaxes(1, 2) @ matrices[1:]).as_rotvec()


def _outlines(times: Array, composer: Composer, geometry_at: GeometryAt) -> tuple[tuple[Outline, ...], Array]:
    _, firsts, slot_of = np.unique((times - times[0]) // _RESAMPLED, return_index=True, return_inverse=True)
    middles = (firsts + np.append(firsts[1:], len(times)) - 1) // 2
    distinct: list[Outline] = []
    distinct_of, last = [], None
    for time in times[middles]:
        geometry = geometry_at(float(time))
        if not last or geometry.rays is not last.rays or geometry.lens is not last.lens:
            outline = Outline.of(composer, last := geometry)
            distinct.append(replace(outline, rings=outline.rings.astype(np.float32)))
        distinct_of.append(len(distinct) - 1)
    runs = [list(run) for _, run in groupby(distinct, lambda outline: outline.lens)]
    places = np.array([(number, view) for number, run in enumerate(runs) for view in range(len(run))])
    return tuple(map(Outline.joined, runs)), places[distinct_of][slot_of]
