"""Where a frame's view lies in the camera that filmed it."""

from dataclasses import dataclass

import numpy as np

from streamcorrect.arrays import Array, Rays, Units
from streamcorrect.geometry.mesh import to_units
from streamcorrect.lens.model import Lens

#: Of x and y in each term of the residual.
POWERS = np.array([(degree - y, y) for degree in range(4) for y in range(degree + 1)])
#: The moments at which a shutter's turns are known, in readouts from the middle of the frame's.
MOMENTS = np.linspace(-0.5, 0.5, 13)


@dataclass(frozen=True, eq=False)
class Shutter:
    direction: Array  # (2,): the way that it rolls across the upright frame
    turns: Array  # (moments, 3): the camera's rotation vector since the middle of the readout

    def turns_at(self, places: Units) -> Array:
        moments = places @ self.direction / 2
        return np.stack([np.interp(moments, MOMENTS, axis) for axis in self.turns.T], axis=-1)


@dataclass(frozen=True, eq=False)
class Pose:
    rotation: Array  # (3, 3): from the view of a camera at rest, to the camera in the middle of its readout
    crop: float = 0  # the share of the view's width and height that is given up
    shutter: Shutter | None = None
    residual: Array | None = None  # (terms, 3): how far rays lie from where rotation alone would put them

    def applied(self, rays: Rays, lens: Lens) -> Rays:
        """To the rays of a view that is already cropped, for an upright lens."""
        rays = rays @ self.rotation.T
        if self.shutter is None and self.residual is None:
            return rays
        places = _places(rays, lens)
        if self.residual is not None:
            rays = rays + residual_terms(places) @ self.residual
        if self.shutter is None:
            return rays
        places = _places(rays - np.cross(self.shutter.turns_at(places), rays), lens)  # a ray's row depends on its turn
        return rays - np.cross(self.shutter.turns_at(places), rays)


def residual_terms(places: Units) -> Array:
    """Legendre's polynomials (..., terms) over the upright frame."""
    across, down = (np.polynomial.legendre.legvander(places[..., axis], POWERS.max()) for axis in range(2))
    return across[..., POWERS[:, 0]] * down[..., POWERS[:, 1]]


def _places(rays: Rays, lens: Lens) -> Units:
    return to_units(lens.pixels(rays), lens.size).clip(-1, 1)
