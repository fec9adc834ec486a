"""The virtual camera's path through a recording. This is plain data."""

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from streamcorrect.analysis.motion.fields import Shutter
from streamcorrect.arrays import Array
from streamcorrect.plan.pose import Pose


@dataclass(frozen=True, eq=False)
class Wobble:
    """What is corrected within each frame."""

    shutter_direction: Array | None = None
    shutter: Array | None = None
    residuals: Array | None = None

    def pose(self, frames: int | slice | Array, matrix: Array, crop: float = 0) -> Pose:
        shutter = None
        if self.shutter is not None and self.shutter_direction is not None:
            shutter = Shutter(self.shutter_direction, self.shutter[frames].astype(float))
        return Pose(matrix, crop, shutter, None if self.residuals is None else self.residuals[frames].astype(float))

    def scaled(self, shares: Array) -> "Wobble":
        """By a share for each frame."""
        fields = (self.shutter, self.residuals)
        scaled = (None if each is None else each * shares.astype(np.float32)[:, None, None] for each in fields)
        return Wobble(self.shutter_direction, *scaled)


@dataclass(frozen=True, eq=False)
class CameraPath:
    """Each array has a row for each frame, with that frame's part of a `Pose`."""

    times: Array
    matrices: Array
    crops: Array
    wobble: Wobble

    def pose(self, index: int) -> Pose:
        return self.wobble.pose(index, self.matrices[index].astype(float), float(self.crops[index]))


@dataclass(frozen=True, eq=False)
class ShotCamera:
    """With neither a `path` nor a `fixed` pose, the view is the real camera's."""

    start: float
    path: CameraPath | None = None
    fixed: Pose | None = None  # one pose gives one mesh, which costs less to draw
    done: tuple[str, ...] = ()  # of "stabilised", "levelled" and "followed"
    evidence: tuple[str, ...] = ()  # such as "pictures", "gyro", "gravity" and "lines"
    held_back: tuple[str, ...] = ()  # sentences for the user
    greatest_crop: float = 0.0  # the share of the view's area that is given up

    def pose(self, time: float) -> Pose | None:
        return self.path.pose(nearest(self.path.times, time)) if self.path else self.fixed


@dataclass(frozen=True, eq=False)
class CameraPlan:
    shots: tuple[ShotCamera, ...]
    notes: tuple[str, ...] = ()  # for the user: the motion's notes, and what was held back, each said once

    def pose(self, time: float) -> Pose | None:
        """Of the frame nearest to `time`."""
        return self.shots[max(bisect_right(self.shots, time, key=lambda shot: shot.start) - 1, 0)].pose(time)


def nearest(times: Array, time: float) -> int:
    after = min(int(np.searchsorted(times, time)), len(times) - 1)
    return after - 1 if after and time - times[after - 1] < times[after] - time else after
