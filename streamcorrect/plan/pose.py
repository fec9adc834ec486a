"""Where a frame's view lies in the camera that filmed it."""

from dataclasses import dataclass

import numpy as np

from streamcorrect.analysis.motion.fields import Shutter, residual_terms
from streamcorrect.arrays import Array, Rays, Units
from streamcorrect.geometry.mesh import to_units
from streamcorrect.lens.model import Lens


@dataclass(frozen=True, eq=False)
class Pose:
    """Of one frame, or of several along a first axis."""

    matrix: Array  # (3, 3): from the view of a camera at rest, to the camera in the middle of its readout
    crop: float = 0  # the share of the view's width and height that is given up
    shutter: Shutter | None = None
    residual: Array | None = None  # (terms, 3): how far rays lie from where rotation alone would put them

    @property
    def has_wobble(self) -> bool:
        return self.shutter is not None or self.residual is not None

    def turned(self, rays: Rays) -> Rays:
        """The rays of a view that is already cropped."""
        return rays @ self.matrix.swapaxes(-1, -2)

    def wobbled(self, rays: Rays, lens: Lens) -> Rays:
        """Rays that are already turned, for an upright lens."""
        if not self.has_wobble:
            return rays
        places = _places(rays, lens)
        if self.residual is not None:
            rays = rays + residual_terms(places) @ self.residual
        if self.shutter is None:
            return rays
        places = _places(rays - np.cross(self.shutter.rotations_at(places), rays), lens)  # its row moves with it
        return rays - np.cross(self.shutter.rotations_at(places), rays)


def _places(rays: Rays, lens: Lens) -> Units:
    return to_units(lens.pixels(rays), lens.size).clip(-1, 1)
