"""What is kept of footage once it has been looked at. Places are in the upright frame, whatever the framing."""

from dataclasses import dataclass, field

import numpy as np

from streamcorrect.arrays import Array, Mask, Rays, Units
from streamcorrect.networks.student import StudentFlow


@dataclass(frozen=True)
class Cut:
    time: float


@dataclass(frozen=True, eq=False)
class Observation:
    time: float
    camera_speed: float  # since the one before, in pixels of a 1080p frame a second
    people: Mask | None = None  # None if they were not looked for
    lines: Units | None = None  # each one's two ends (n, 2, 2); None if they were not looked for
    flow: StudentFlow | None = None  # for the lens's own crop, from a student that reads it off the picture
    down: Rays | None = None  # as its lines show it; the length is its weight


@dataclass(frozen=True, eq=False, slots=True)
class Motion:
    """How the camera moved since the frame before."""

    time: float
    turn: Array | None = None  # the rotation vector from this frame's camera to that one's; None if it was not seen
    centre: Units = field(default_factory=lambda: np.zeros(2))  # of the points that showed it
    kinks: Array = field(default_factory=lambda: np.zeros((0, 5)))  # in half precision, so that hours of them fit
    is_continuous: bool = False  # whether it is plainly no cut

    def places_and_kinks(self) -> tuple[Units, Array]:
        """Points of the world in the frame before; and how the velocity of each one's ray changed there, beyond what
        the turns explain. A steady drift, such as a walk's or a passing car's, is no part of that."""
        return self.kinks[:, :2].astype(float), self.kinks[:, 2:].astype(float)


Record = Cut | Observation | Motion
