"""How the real camera moved through a recording. This is plain data, in the precision in which it is saved."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from streamcorrect.analysis.motion.pace import exposure_steps
from streamcorrect.arrays import Array


@dataclass(frozen=True, eq=False)
class ShotMotion:
    """Arrays have a row for each frame. Vectors are in the upright camera's axes."""

    start: float  # seconds; halfway between the frames on either side of its cut
    times: Array
    steps: Array  # (n - 1,): seconds between exposures, which timestamps may misstate
    rotations: Array  # (n, 3): the rotation vector from each frame's camera to that of the frame before
    confidence: Array  # (n,): from 0, for a rotation that is only a guess, to 1
    by_gyro: Array | None = None  # (n,) of bool: whether a gyro gave the rotation
    gravity: Array | None = None  # (n, 3): what a sensor felt, in g and of either sign; zero where it is not known
    readout: float = 0.0  # seconds, of a rolling shutter
    readout_direction: Array | None = None  # (2,)
    shutter: Array | None = None  # (n, moments, 3): the rotation during each frame's readout
    accelerations: Array | None = None  # (n, terms, 3): the field of second differences that these do not explain
    focal_ratio: float = 1.0  # the focal length that the motion shows, over the lens's
    gain: float = 1.0  # the true pitch and yaw, over those in `rotations`
    gyro: str | None = None  # the name of the log that matched
    shake: float = 0.0  # the RMS second difference of the picture's path, in pixels of a 1080p frame
    parallax: Array | None = None  # (n,): radians that the typical point moved beyond what the rotation explains

    @property
    def true_rotations(self) -> Array:
        return self.rotations * np.array([self.gain, self.gain, 1])

    @property
    def magnification(self) -> Array:
        """From true rays to the lens's, for each axis."""
        return np.array([self.focal_ratio, self.focal_ratio, 1])


@dataclass(frozen=True, eq=False)
class CameraMotion:
    """The shots are those that it was given, less any cut that a matched gyro shows to have been none."""

    shots: tuple[ShotMotion, ...]
    notes: tuple[str, ...] = ()

    @classmethod
    def at_rest(cls, times: Sequence[float] | Array, cuts: Sequence[float] = ()) -> "CameraMotion":
        """For a photo, or for frames whose motion is not needed."""
        times = np.asarray(times, float)
        starts = [float(times[0]), *cuts]
        edges = [0, *np.searchsorted(times, cuts), len(times)]
        parts = [(start, times[first:end]) for start, (first, end) in zip(starts, pairwise(edges), strict=True)]
        return cls(tuple(_resting(start, part) for start, part in parts if len(part)))


def _resting(start: float, times: Array) -> ShotMotion:
    steps = exposure_steps(times, np.zeros((len(times), 3))).astype(np.float32)
    return ShotMotion(start, times, steps, np.zeros((len(times), 3), np.float32), np.ones(len(times), np.float16))
