"""The lens model that estimation fits, and what real lenses tell of its values.

A point p, in half-diagonals from the picture's middle, shows the ray (x, y, f·(1 + k₁r² + k₂r⁴)), where (x, y) is
p less the optical centre. Neither straightness nor rigid motion depends on f, so it is found separately.
"""

from dataclasses import dataclass

import numpy as np

from streamcorrect.arrays import Array, Size
from streamcorrect.lens.model import Lens, frame_centre
from streamcorrect.lens.projections import Division
from streamcorrect.lens.stretch import ANAMORPHIC, Stretch

ORDINARY_BEND = -0.14  # lenses that are sold as straight bend up to this

# From the 1,500 wide lenses among Gyroflow's profiles, by their bend k₁ + 0.6·k₂.
_BEND_SHARE_OF_K2 = 0.6
_K2_PER_BEND_SQUARED, _K2_SPREAD, _K2_SPREAD_PER_BEND = -0.26, 0.02, 0.09
_BEND_TIMES_FOCAL_SQUARED = ((-0.93, -0.6), (-0.36, -0.305))  # by bend; circular fisheyes are nearly equidistant
_CENTRE_SPREAD = 0.012
_LONGEST_FOCAL = 1.3  # 75° across the diagonal


@dataclass(frozen=True)
class Canvas:
    """The sample's pixels, and the half-diagonal units that the model works in."""

    size: Size
    middle: tuple[float, float]
    extent: tuple[float, float]  # of the picture inside any bars
    unit: float
    stretch: Stretch | None = None

    @classmethod
    def whole(cls, size: Size, bars: tuple[int, int] = (0, 0)) -> "Canvas":
        extent = (size[0] - 2 * bars[0], size[1] - 2 * bars[1])
        return cls(size, frame_centre(size), extent, float(np.hypot(*extent) / 2))

    def points(self, pixels: Array) -> "Points":
        """Pixels (..., 2) in the model's units, with any stretch undone."""
        if not self.stretch:
            return Points((pixels - self.middle) / self.unit, np.full(pixels.shape, 1 / self.unit))
        shares, step = (pixels - self.middle) / self.extent, 1e-5
        undone, scale = self.stretch.undo(shares), np.divide(self.extent, (self.stretch.widening, 1)) / self.unit
        slopes = np.stack([(self.stretch.undo(shares + step * e) - undone) @ e for e in np.eye(2)], axis=-1) / step
        return Points(undone * scale, slopes * scale / self.extent)

    def stretched(self, stretch: Stretch | None) -> "Canvas":
        if not stretch:
            return self
        unit = float(np.hypot(self.extent[0] / stretch.widening, self.extent[1]) / 2)
        return Canvas(self.size, self.middle, self.extent, unit, stretch)


@dataclass(frozen=True)
class Points:
    xy: Array
    per_pixel: Array  # how much x and y change from one pixel to the next


@dataclass(frozen=True)
class Rays:
    """Unnormalised rays (..., 3), and their change from one pixel to the next."""

    at: Array
    along_x: Array
    along_y: Array

    def pixel_gradient(self, planes: Array) -> Array:
        """The squared gradient of plane·ray, which turns that product into a distance in source pixels."""
        return dot(planes, self.along_x) ** 2 + dot(planes, self.along_y) ** 2


@dataclass(frozen=True)
class Distortion:
    k1: float = 0
    k2: float = 0
    centre: tuple[float, float] = (0, 0)

    @classmethod
    def typical(cls, bend: float, deviations: Array | tuple[float, float, float] = (0, 0, 0)) -> "Distortion":
        """A real lens of this bend, with k₂ and the centre so many standard deviations from the usual."""
        k2 = _K2_PER_BEND_SQUARED * bend**2 + deviations[0] * (_K2_SPREAD + _K2_SPREAD_PER_BEND * abs(bend))
        centre = (_CENTRE_SPREAD * deviations[1], _CENTRE_SPREAD * deviations[2])
        return cls(bend - _BEND_SHARE_OF_K2 * k2, k2, centre)

    @classmethod
    def nearest(cls, lens: Lens, canvas: Canvas) -> "Distortion":
        """The closest fit to a lens of the canvas's size."""
        radii, focal = np.linspace(0.05, 1, 40), lens.focal[1] / canvas.unit
        depths = radii / np.tan(lens.projection.angle(radii / focal))
        on_axis = 0.001 / lens.projection.angle(0.001 / focal)  # under water, longer than the lens's own
        k1, k2 = np.linalg.lstsq(np.stack([radii**2, radii**4], axis=-1), depths / on_axis - 1)[0]
        x, y = np.subtract(lens.centre, canvas.middle) / canvas.unit
        return cls(k1, k2, (x, y))

    @property
    def bend(self) -> float:
        return self.k1 + _BEND_SHARE_OF_K2 * self.k2

    @property
    def typical_focal(self) -> float:
        product = float(np.interp(self.bend, *_BEND_TIMES_FOCAL_SQUARED))
        return min((product / min(self.bend, -1e-9)) ** 0.5, _LONGEST_FOCAL)

    def zoomed(self, factor: float) -> "Distortion":
        return Distortion(self.k1 / factor**2, self.k2 / factor**4, self.centre)

    def rays(self, points: Points) -> Rays:
        x, y = points.xy[..., 0] - self.centre[0], points.xy[..., 1] - self.centre[1]
        squared, (dx, dy) = x * x + y * y, np.moveaxis(points.per_pixel, -1, 0)
        slope, zero = 2 * self.k1 + 4 * self.k2 * squared, np.zeros_like(x)
        return Rays(
            np.stack([x, y, 1 + squared * (self.k1 + squared * self.k2)], axis=-1),
            np.stack([dx, zero, slope * x * dx], axis=-1),
            np.stack([zero, dy, slope * y * dy], axis=-1),
        )

    def lens(self, canvas: Canvas, focal: float | None = None) -> Lens:
        focal = focal or self.typical_focal
        pixels = focal * canvas.unit * np.array([canvas.stretch.widening if canvas.stretch else 1, 1])
        x, y = canvas.middle + np.array(self.centre) * pixels / focal
        projection = Division((self.k1 * focal**2, self.k2 * focal**4))
        stretch = None if canvas.stretch == ANAMORPHIC else canvas.stretch  # two focal lengths describe that one
        return Lens(canvas.size, (pixels[0], pixels[1]), (x, y), projection, stretch)


def dot(first: Array, second: Array) -> Array:
    return np.einsum("...i,...i", first, second)
