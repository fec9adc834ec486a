"""What varies across one frame: the rolling shutter's rotation, and the residual field."""

from dataclasses import dataclass

import numpy as np

from streamcorrect.arrays import Array, Units

#: The powers of x and y in each term of the residual field.
POWERS = np.array([(degree - y, y) for degree in range(4) for y in range(degree + 1)])
#: The moments at which a shutter's rotation is known, in readouts from the middle of the frame's own.
MOMENTS = np.linspace(-0.5, 0.5, 13)


@dataclass(frozen=True, eq=False)
class Shutter:
    direction: Array  # (2,): the way that it rolls across the upright frame
    turns: Array  # (moments, 3): the camera's rotation vector since the middle of the readout

    def turns_at(self, places: Units) -> Array:
        moments = places @ self.direction / 2
        return np.stack([np.interp(moments, MOMENTS, axis) for axis in self.turns.T], axis=-1)


def residual_terms(places: Units) -> Array:
    """Legendre's polynomials (..., terms) over the upright frame."""
    across, down = (np.polynomial.legendre.legvander(places[..., axis], POWERS.max()) for axis in range(2))
    return across[..., POWERS[:, 0]] * down[..., POWERS[:, 1]]
