"""One form for every gyro's record."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from streamcorrect.arrays import Array
from streamcorrect.lens.readout import DOWN

FEWEST_SAMPLES = 8
LARGEST_VALUE = 1e6  # in a camera's own record; a larger one is damaged


class Payload(NamedTuple):
    """A packet of a clip's telemetry track."""

    start: float
    end: float
    content: bytes


@dataclass(frozen=True, eq=False)
class GyroLog:
    """A log is on its own clock and in its own axes, so it must be matched to the pictures before it is used."""

    name: str  # for the user
    times: Array  # seconds, rising
    angles: Array  # (n, 3): the integral of its rates, in radians
    gravity: Array | None = None  # (n, 3), of any scale or sign, with whatever else shook the camera
    is_built_in: bool = False  # if so, its clock starts with the clip's, and its axes lie along the sensor's
    readout: float | None = None  # the rolling shutter's, in seconds on the log's clock, if the log states it
    # Times on its clip's clock, and down in the stored picture's own axes. These need no matching.
    picture_downs: tuple[Array, Array] | None = None
    readout_direction: tuple[float, float] = DOWN  # in which the shutter sweeps the stored frame

    @staticmethod
    def angles_of_rates(times: Array, rates: Array) -> Array:
        """Integrate by the trapezoid rule, one axis at a time to spare memory."""
        angles, half_steps = np.zeros(rates.shape), np.diff(times) / 2
        for axis, rate in enumerate(rates.T):
            np.cumsum((rate[:-1] + rate[1:]) * half_steps, out=angles[1:, axis])
        return angles

    @staticmethod
    def angles_of_poses(poses: Rotation) -> Array:
        """Each pose takes the camera's frame to the world's."""
        steps = (poses[:-1].inv() * poses[1:]).as_rotvec()
        return np.cumsum(np.vstack([np.zeros(3), steps]), axis=0)


def is_rising(times: Array) -> Array:
    """Whether each time is later than all before it."""
    return np.diff(np.maximum.accumulate(times), prepend=-np.inf) > 0


def plausible_readout(seconds: float) -> float | None:
    """Cameras write 0 where they do not know it."""
    return seconds if 1e-4 < seconds < 1 else None


def resampled(times: Array, known_times: Array, values: Array) -> Array:
    """Interpolate the rows of `values` at other times."""
    return np.stack([np.interp(times, known_times, column) for column in values.T], axis=-1)
