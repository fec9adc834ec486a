"""The output's size and the plain view that fills it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from streamcorrect.arrays import Array, Mesh, Size
from streamcorrect.errors import SettingsError
from streamcorrect.geometry.mesh import border_of, outlined_area
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.model import Lens
from streamcorrect.settings import Settings
from streamcorrect.settings.geometry import LARGEST_SIDE, MOST_PIXELS, SIZE_LIMIT
from streamcorrect.views import perspective
from streamcorrect.views.aiming import aimed, aimed_as_shot
from streamcorrect.views.view import View

_LEAST_AIMED = 0.02  # an aimed view must show this share of the area that it shows when not aimed
_FEWEST_PIXELS = 24 * 24  # a zoomed view must show at least this many source pixels


@dataclass(frozen=True, eq=False)
class Layout:
    """The output's geometry. Sizes and meshes are in the stored orientation, and views are upright."""

    footage: Footage
    wanted: Size
    size: Size  # `wanted`, rounded for the encoder
    pixel_aspect: float
    shows_blank: bool
    unchanged: Mesh  # the mesh at strength 0
    original: Mesh  # the mesh of the original's panel in a comparison
    compare: bool
    aim: tuple[float, float, float] | None = None  # radians
    zoom: float = 1

    @classmethod
    def of(
        cls, lens: Lens, footage: Footage, settings: Settings, step: Size = (1, 1), like: "Layout | None" = None
    ) -> "Layout":
        """Lay out the output, with sides rounded down to multiples of `step`. Given `like`, copy its size instead."""
        wanted, pixel_aspect = footage.size, footage.pixel_aspect
        if like:
            wanted, pixel_aspect = like.wanted, like.pixel_aspect
        elif isinstance(settings.size, tuple):
            wanted, pixel_aspect = footage.orientation.pair(settings.size), 1
        elif settings.size and settings.size != "auto":
            wanted, pixel_aspect = footage.orientation.pair(_named_size(settings.size, footage)), 1
        elif settings.size == "auto" and settings.frame == "crop":
            scale = (perspective.best_aspect(lens, pixel_aspect) * wanted[1] / wanted[0]) ** 0.5
            if not np.isclose(scale, 1):
                wanted = (2 * round(wanted[0] * scale / 2), 2 * round(wanted[1] / scale / 2))
        size = like.size if like else (wanted[0] // step[0] * step[0], wanted[1] // step[1] * step[1])
        if min(size) < 2 or max(size) > LARGEST_SIDE:
            raise SettingsError(f"a picture is 2 to {LARGEST_SIDE} pixels a side, not {wanted[0]}x{wanted[1]}")
        if isinstance(settings.size, str) and size[0] * size[1] > MOST_PIXELS:
            raise SettingsError(SIZE_LIMIT)
        whole = settings.frame == "full"
        unchanged = perspective.unchanged(footage.size, size, whole, footage.pixel_aspect / pixel_aspect)
        layout = cls(footage, wanted, size, pixel_aspect, whole, unchanged, unchanged, settings.compare)
        return layout._reframed(lens, settings) if settings.reframes else layout

    def _reframed(self, lens: Lens, settings: Settings) -> "Layout":
        yaw, pitch, roll = settings.aim or (0, 0, 0)
        layout = replace(self, aim=(np.radians(yaw), np.radians(pitch), np.radians(roll)))
        view = layout.plain_view(upright := self.upright(lens))
        if not layout.can_aim(upright):
            seen = "{:.0f}° across and {:.0f}° down".format(*upright.field_of_view())
            problem = "points outside the picture, or so near its edge that almost nothing is left"
            raise SettingsError(f"--aim {yaw:g},{pitch:g} {problem}; the lens sees {seen}")
        if (pixels := _area(replace(layout, zoom=settings.zoom).plain_view(upright), upright)) < _FEWEST_PIXELS:
            raise SettingsError(f"this view would show only {pixels:.0f} of the source's pixels; lower --zoom")
        assert view.aim is not None
        to_stored = self.footage.orientation.stored_vectors(np.eye(3))
        unchanged = aimed_as_shot(self.unchanged, lens, to_stored.T @ view.aim @ to_stored, settings.zoom)
        return replace(layout, unchanged=unchanged, zoom=settings.zoom)

    def can_aim(self, lens: Lens) -> bool:
        """Whether an upright lens sees enough in the direction of the aim to make a view."""
        if not self.aim:
            return True
        widest, unaimed = (replace(self, aim=aim, zoom=1).plain_view(lens) for aim in (self.aim, None))
        return _area(widest, lens) >= _LEAST_AIMED * _area(unaimed, lens)

    @cached_property
    def heading(self) -> Array:
        """The rotation of the aim without its roll, from the view's frame to the camera's."""
        return aimed(*(self.aim or (0, 0))[:2])

    @property
    def nodes(self) -> Size:
        """The size of an upright view's mesh, in nodes."""
        return perspective.mesh_nodes(self.footage.orientation.pair(self.size))

    def upright(self, lens: Lens) -> Lens:
        return self.footage.upright(lens)

    def plain_view(self, lens: Lens) -> View:
        """Return the perspective view that fills the output, for an upright lens."""
        orientation = self.footage.orientation
        size = orientation.pair(self.size)
        pixel_aspect = 1 / self.pixel_aspect if orientation.transpose else self.pixel_aspect
        if self.shows_blank:
            return perspective.full(lens, size, pixel_aspect)
        return perspective.crop(lens, size, pixel_aspect, aimed(*self.aim) if self.aim else None, self.zoom)

    @property
    def canvas(self) -> Size:
        """The size of an output frame."""
        across, down = self.footage.orientation.pair((2, 1)) if self.compare else (1, 1)
        return self.size[0] * across, self.size[1] * down

    def panels(self, mesh: Mesh) -> list[tuple[tuple[int, int], Mesh]]:
        """Return each panel's corner and mesh. Seen upright, the original is on the left."""
        if not self.compare:
            return [((0, 0), mesh)]
        second = (0, self.size[1]) if self.footage.orientation.transpose else (self.size[0], 0)
        meshes = (mesh, self.original) if self.footage.orientation.mirror_x else (self.original, mesh)
        return [((0, 0), meshes[0]), (second, meshes[1])]


def _area(view: View, lens: Lens) -> float:
    """Return the area of the source that a view shows, in pixels."""
    return outlined_area(border_of(view.mesh(lens, (17, 17))))


def _named_size(name: str, footage: Footage) -> Size:
    """Return the upright size that a name stands for. 1080p has the source's shape, and 9:16 is the largest size of
    that shape that the source has pixels for."""
    source = np.array(footage.orientation.pair((footage.size[0] * footage.pixel_aspect, footage.size[1])))
    if name.endswith("p"):
        sides = source * int(name[:-1]) / source.min()
    else:
        shape = np.array(name.split(":"), float)
        sides = shape * (source / shape).min()
    width, height = (2 * np.floor(sides / 2 + 0.499)).astype(int).tolist()
    return width, height
