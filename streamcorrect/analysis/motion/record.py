"""What the tracker finds in one frame."""

from dataclasses import dataclass, field

import numpy as np

from streamcorrect.arrays import Array, Units


@dataclass(frozen=True, eq=False, slots=True)
class Motion:
    """How the camera moved since the frame before."""

    time: float
    turn: Array | None = None  # the rotation vector from this frame's camera to that one's; None if it was not seen
    centre: Units = field(default_factory=lambda: np.zeros(2))  # of the points that showed it
    kinks: Array = field(default_factory=lambda: np.zeros((0, 5)))  # in half precision, so that hours of them fit

    def places_and_kinks(self) -> tuple[Units, Array]:
        """Points of the world in the frame before; and how the velocity of each one's ray changed there, beyond what
        the turns explain. A steady drift, such as a walk's or a passing car's, is no part of that."""
        return self.kinks[:, :2].astype(float), self.kinks[:, 2:].astype(float)
