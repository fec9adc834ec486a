"""What the tracker finds in one frame."""

from dataclasses import dataclass, field

import numpy as np

from streamcorrect.analysis.motion import residual
from streamcorrect.analysis.motion.fields import POWERS
from streamcorrect.arrays import Array, Rays, Units

#: All that is kept of a tracked frame. Its rotation is NaN if it was not seen.
FRAME = np.dtype(
    [
        ("time", float),
        ("rotation", float, 3),
        ("rival", np.float32, 3),
        ("centre", np.float16, 2),
        ("support", np.float32),
        ("parallax", np.float32),
        ("field", np.float32, (len(POWERS), 3)),
        ("coverage", np.float16, (len(POWERS), len(POWERS))),
    ]
)


@dataclass(frozen=True, eq=False, slots=True)
class Motion:
    """How the camera moved since the frame before."""

    time: float
    rotation: Array | None = None  # the rotation vector from this frame's camera to that one's; None if it was not seen
    centre: Units = field(default_factory=lambda: np.zeros(2))  # of the points that showed it
    # Points of the scene in the frame before, and the second difference of each one's ray there that the rotations do
    # not explain. A steady drift, such as a walk's or a passing car's, is no part of that residual acceleration.
    places: Units = field(default_factory=lambda: np.zeros((0, 2)))
    accelerations: Rays = field(default_factory=lambda: np.zeros((0, 3)))
    # The share of the change in rotation, since the frame before, that the typical point really made.
    support: float = 1.0
    parallax: float = 0.0  # radians that the typical point moved otherwise, by about which the rotation may be off
    # If the camera was taken to rest though many points moved together, their rotation. Later frames may bear it out.
    rival: Array | None = None


def frame_record(motion: Motion) -> bytes:
    rotations = (np.full(3, np.nan) if each is None else each for each in (motion.rotation, motion.rival))
    fitted = residual.fitted_field(motion.places, motion.accelerations)
    return np.array((motion.time, *rotations, motion.centre, motion.support, motion.parallax, *fitted), FRAME).tobytes()


def confidence_of(support: Array | float) -> Array:
    return np.interp(np.asarray(support), (0.3, 0.75), (0, 1))
