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
    """Of one frame, or of several along a first axis."""

    direction: Array  # (2,): the way that it rolls across the upright frame
    rotations: Array  # (..., moments, 3): the camera's rotation vector since the middle of the readout

    def rotations_at(self, places: Units) -> Array:
        """For several frames, `places` are (frames, points, 2)."""
        moments = (places @ self.direction / 2 - MOMENTS[0]) / (MOMENTS[1] - MOMENTS[0])
        earlier = moments.astype(np.intp).clip(0, len(MOMENTS) - 2)
        shares = (moments - earlier)[..., None]
        if self.rotations.ndim > 2:  # the frames are laid end to end
            earlier += len(MOMENTS) * np.arange(len(self.rotations))[:, None]
        rows = self.rotations.reshape(-1, 3)
        before = rows.take(earlier, axis=0)
        return before + shares * (rows.take(earlier + 1, axis=0) - before)


def residual_terms(places: Units) -> Array:
    """Legendre's polynomials (..., terms) over the upright frame."""
    axes = np.moveaxis(places, -1, 0)
    across, down = ((np.ones_like(x), x, 1.5 * x * x - 0.5, (2.5 * x * x - 1.5) * x) for x in axes)
    return np.stack([across[x] * down[y] for x, y in POWERS], axis=-1)
