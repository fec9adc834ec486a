"""All that a lens saw, as a rectangle. Rectangling starts from it."""

import numpy as np

from streamcorrect.arrays import Array, Rays, Units
from streamcorrect.geometry.mesh import border_of, outlined_area, unit_grid
from streamcorrect.lens.model import Lens, frame_centre

# Beyond these changes of shape nothing would look like itself, so the frame is cropped instead.
_MOST_NARROWED, _MOST_WIDENED = 1.4, 1.8


class WholeFrame:
    """The frame inside any bars and rim. Its units are those of a rectangle whose corners are tucked inside the rim."""

    def __init__(self, lens: Lens, aspect: float | None = None) -> None:
        """`aspect` is the output's, if it must fill one."""
        self.lens, self._middle, self._rim = lens, np.array(frame_centre(lens.size)), np.inf
        self._half = self._middle - lens.bars
        corners = lens.rays(self._middle + self._half * unit_grid((2, 2)))
        if np.arccos(corners[..., 2].min()) > lens.widest_angle:
            self._middle = np.array(lens.centre)
            self._rim = float(lens.projection.radius(lens.widest_angle)) * min(lens.focal)
            self._half = np.minimum(self._half - np.abs(self._middle - frame_centre(lens.size)), self._rim)
        if aspect:
            width, height = self._half / lens.focal
            widening = aspect * height / width
            self._half = self._half * np.minimum([widening * _MOST_NARROWED, _MOST_WIDENED / widening], 1)
        self._tuck = max(0.0, 1 - self._rim**2 / np.square(self._half).sum())

    @property
    def area(self) -> float:
        return outlined_area(self.pixels(border_of(unit_grid((33, 33)))))

    def pixels(self, units: Units) -> Array:
        """The elliptical grid mapping, which at a tuck of one half takes a square onto its disc."""
        return self._middle + self._half * units * np.sqrt(1 - self._tuck * units[..., ::-1] ** 2)

    def units(self, pixels: Array) -> Units:
        offsets = (pixels - self._middle) / self._half
        squares, others = offsets**2, offsets[..., ::-1] ** 2
        linear = 1 + self._tuck * (squares - others)
        root = np.sqrt(np.maximum(linear**2 - 4 * self._tuck * squares, 0))
        return offsets * np.sqrt(2 / np.maximum(linear + root, 1e-9))

    def rays(self, units: Units) -> Rays:
        return self.lens.rays(self.pixels(units))

    def units_of_rays(self, rays: Rays) -> Units:
        return self.units(self.lens.pixels(rays))
