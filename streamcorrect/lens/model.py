"""A lens: between the pixels of a stored frame and the rays that they show."""

from dataclasses import dataclass, replace

import numpy as np

from streamcorrect.arrays import Array, Size
from streamcorrect.errors import LensError
from streamcorrect.lens.projections import Fisheye, Projection, Rectilinear
from streamcorrect.lens.stretch import Stretch
from streamcorrect.media.orientation import Orientation

ASPECT_TOLERANCE = 0.015  # 848×480 and 1920×1088 count as 16:9


def frame_centre(size: Size) -> tuple[float, float]:
    return (size[0] - 1) / 2, (size[1] - 1) / 2


def same_aspect(first: float, second: float) -> bool:
    return abs(first / second - 1) <= ASPECT_TOLERANCE


@dataclass(frozen=True)
class Lens:
    """Pixel centres lie at whole coordinates. `focal` and `centre` are in pixels, once any `stretch` is undone."""

    size: Size
    focal: tuple[float, float]
    centre: tuple[float, float]
    projection: Projection
    stretch: Stretch | None = None
    rim: float = np.inf  # θ at the edge of a circular fisheye's picture
    bars: tuple[float, float] = (0, 0)  # width of the black bars at the sides, and at top and bottom

    @classmethod
    def from_fov(cls, projection: Projection, size: Size, degrees: float, pixel_aspect: float = 1) -> "Lens":
        """The lens that sees `degrees` across the frame's diagonal."""
        most = 170 if isinstance(projection, Rectilinear) else 270
        if not 1 <= degrees <= most:
            raise LensError(f"a {type(projection).__name__.lower()} lens sees 1 to {most} degrees, not {degrees:g}")
        focal = float(np.hypot(size[0] * pixel_aspect, size[1]) / 2 / projection.radius(np.radians(degrees) / 2))
        return cls(size, (focal / pixel_aspect, focal), frame_centre(size), projection)

    @classmethod
    def rectilinear(cls, size: Size, degrees: float, pixel_aspect: float = 1) -> "Lens":
        return cls.from_fov(Rectilinear(), size, degrees, pixel_aspect)

    @classmethod
    def fisheye(cls, size: Size, degrees: float, pixel_aspect: float = 1) -> "Lens":
        return cls.from_fov(Fisheye(), size, degrees, pixel_aspect)

    def rays(self, pixels: Array) -> Array:
        """Unit rays (..., 3) of pixels (..., 2)."""
        if self.stretch:
            middle = np.array(frame_centre(self.size))
            pixels = middle + self.stretch.undo((pixels - middle) / self.size) * self.size
        return self.projection.to_rays((pixels - np.array(self.centre)) / self.focal)

    def pixels(self, rays: Array) -> Array:
        """Pixels (..., 2) of rays (..., 3) of any length. They may lie outside the frame."""
        pixels = self.projection.to_points(rays) * self.focal + self.centre
        if self.stretch:
            middle = np.array(frame_centre(self.size))
            pixels = middle + self.stretch.apply((pixels - middle) / self.size) * self.size
        return pixels

    @property
    def widest_angle(self) -> float:
        """The largest θ that has both a picture and a sound model."""
        return min(self.rim, self.projection.limit)

    def field_of_view(self) -> tuple[float, float, float]:
        """Degrees across the frame's width, height and diagonal."""
        reach = np.array([[1, 0], [0, 1], [1, 1]]) * (np.divide(self.size, 2) - self.bars)
        ends = self.rays(frame_centre(self.size) + np.stack([reach, -reach]))
        width, height, diagonal = np.degrees(
            np.minimum(np.arccos(ends[..., 2].clip(-1, 1)), self.widest_angle).sum(axis=0)
        )
        return float(width), float(height), float(diagonal)

    def is_sound(self) -> bool:
        """Whether values read from a file make a lens: one that is finite, invertible and of a likely width."""
        if not all(0.02 * max(self.size) < length < 1000 * max(self.size) for length in self.focal):
            return False
        probes = np.stack(np.meshgrid(*(np.linspace(0, side - 1, 7) for side in self.size)), axis=-1)
        with np.errstate(all="ignore"):
            round_trip = np.abs(self.pixels(self.rays(probes)) - probes).max()
            return bool(round_trip < 0.5 and self.field_of_view()[2] > 10)

    def scaled(self, size: Size) -> "Lens":
        """The same view resampled to `size`."""
        x, y = size[0] / self.size[0], size[1] / self.size[1]
        centre = ((self.centre[0] + 0.5) * x - 0.5, (self.centre[1] + 0.5) * y - 0.5)
        focal, bars = (self.focal[0] * x, self.focal[1] * y), (self.bars[0] * x, self.bars[1] * y)
        return replace(self, size=size, focal=focal, centre=centre, bars=bars)

    def cropped(self, size: Size) -> "Lens":
        """The middle `size` pixels of the sensor."""
        shift = np.subtract(size, self.size) / 2
        return replace(self, size=size, centre=(self.centre[0] + shift[0], self.centre[1] + shift[1]))

    def zoomed(self, factor: float) -> "Lens":
        return replace(self, focal=(self.focal[0] * factor, self.focal[1] * factor))

    def transposed(self) -> "Lens":
        """For footage whose pixels were turned upright. Which way is unknown, so the centre is the frame's."""
        stretch = self.stretch
        if stretch:
            x_terms, y_terms = (tuple((j, i, c) for i, j, c in terms) for terms in (stretch.y_terms, stretch.x_terms))
            stretch = Stretch(x_terms, y_terms, 1 / stretch.widening)
        size = self.size[::-1]
        return Lens(size, self.focal[::-1], frame_centre(size), self.projection, stretch, self.rim, self.bars[::-1])

    def turned(self, orientation: Orientation) -> "Lens":
        """For the same frames, turned upright."""
        offset = orientation.upright_flow(np.subtract(self.centre, frame_centre(self.size))[None, None])[0, 0]
        lens = self.transposed() if orientation.transpose else self
        x, y = offset + frame_centre(lens.size)
        return replace(lens, centre=(x, y))

    def fitted(self, size: Size, pixel_aspect: float = 1) -> "Lens | None":
        """This lens for frames of `size`, or None if they have another shape."""
        for lens in (self, self.transposed()):
            aspect = lens.size[0] / lens.size[1]
            for shown in (size[0] * pixel_aspect / size[1], size[0] / size[1]):
                if same_aspect(shown, aspect):
                    # A few rows more or less are a crop or padding, and must not squeeze the picture.
                    scaled, even = lens.scaled(size), (aspect / shown) ** 0.5
                    return replace(scaled, focal=(scaled.focal[0] * even, scaled.focal[1] / even))
        return None

    def cut_to(self, size: Size, pixel_aspect: float = 1) -> "Lens":
        """The largest middle part of this view that has the shape of frames of `size`, resampled to them."""
        aspect = size[0] * pixel_aspect / size[1]
        width, height = min(self.size[0], self.size[1] * aspect), min(self.size[1], self.size[0] / aspect)
        return self.cropped((round(width), round(height))).scaled(size)
