"""One form for every gyro's record."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.spatial.transform import Rotation

from streamcorrect.arrays import Array

FEWEST_SAMPLES = 8


class Payload(NamedTuple):
    """A packet of a clip's telemetry track."""

    start: float
    end: float
    content: bytes


@dataclass(frozen=True, eq=False)
class GyroLog:
    """On its own clock and in its own axes, which the pictures must confirm."""

    name: str  # for the user
    times: Array  # seconds, rising
    angles: Array  # (n, 3): the integral of its rates, in radians
    gravity: Array | None = None  # (n, 3), of any scale or sign, with whatever else shook the camera
    is_built_in: bool = False  # so that its clock starts with the clip's, and its axes lie along the sensor's
    readout: float | None = None  # seconds, if it says
    # Times on its clip's clock, and down in the stored picture's own axes. These need no matching.
    picture_downs: tuple[Array, Array] | None = None

    @staticmethod
    def angles_of_rates(times: Array, rates: Array) -> Array:
        return cumulative_trapezoid(rates, times, axis=0, initial=0)

    @staticmethod
    def angles_of_poses(poses: Rotation) -> Array:
        """Each pose takes the camera's frame to the world's."""
        turns = (poses[:-1].inv() * poses[1:]).as_rotvec()
        return np.cumsum(np.vstack([np.zeros(3), turns]), axis=0)


def resampled(times: Array, known_times: Array, values: Array) -> Array:
    """Rows of `values` at other times."""
    return np.stack([np.interp(times, known_times, column) for column in values.T], axis=-1)
