"""The output's size and the plain view that fills it."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from streamcorrect.arrays import Mesh, Size
from streamcorrect.errors import SettingsError
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.model import Lens
from streamcorrect.settings import Settings
from streamcorrect.settings.geometry import LARGEST_SIDE
from streamcorrect.views import perspective
from streamcorrect.views.view import View

_turned = lru_cache(maxsize=8)(Lens.turned)


@dataclass(frozen=True, eq=False)
class Layout:
    """Sizes and meshes are in the stored orientation, and views upright."""

    footage: Footage
    wanted: Size
    size: Size  # once rounded for the encoder
    pixel_aspect: float
    shows_blank: bool
    unchanged: Mesh  # at strength 0
    compare: bool

    @classmethod
    def of(cls, lens: Lens, footage: Footage, settings: Settings, step: Size = (1, 1)) -> "Layout":
        """Sides are rounded down to multiples of `step`."""
        wanted, pixel_aspect = footage.size, footage.pixel_aspect
        if isinstance(settings.size, tuple):
            wanted, pixel_aspect = footage.orientation.pair(settings.size), 1
        elif settings.size == "auto" and settings.frame == "crop":
            scale = (perspective.best_aspect(lens, pixel_aspect) * wanted[1] / wanted[0]) ** 0.5
            if not np.isclose(scale, 1):
                wanted = (2 * round(wanted[0] * scale / 2), 2 * round(wanted[1] / scale / 2))
        size = (wanted[0] // step[0] * step[0], wanted[1] // step[1] * step[1])
        if min(size) < 2 or max(size) > LARGEST_SIDE:
            raise SettingsError(f"a picture is 2 to {LARGEST_SIDE} pixels a side, not {wanted[0]}x{wanted[1]}")
        whole = settings.frame == "full"
        unchanged = perspective.unchanged(footage.size, size, whole, footage.pixel_aspect / pixel_aspect)
        return cls(footage, wanted, size, pixel_aspect, whole, unchanged, settings.compare)

    @property
    def nodes(self) -> Size:
        """Of an upright view."""
        return perspective.mesh_nodes(self.footage.orientation.pair(self.size))

    def upright(self, lens: Lens) -> Lens:
        return _turned(lens, self.footage.orientation)

    def plain_view(self, lens: Lens) -> View:
        """The perspective view that fills the output, for an upright lens."""
        turn, frame = self.footage.orientation, perspective.full if self.shows_blank else perspective.crop
        return frame(lens, turn.pair(self.size), 1 / self.pixel_aspect if turn.transpose else self.pixel_aspect)

    @property
    def canvas(self) -> Size:
        """The size of an output frame."""
        across, down = self.footage.orientation.pair((2, 1)) if self.compare else (1, 1)
        return self.size[0] * across, self.size[1] * down

    def panels(self, mesh: Mesh) -> list[tuple[tuple[int, int], Mesh]]:
        """Each panel's corner and mesh. Seen upright, the original is on the left."""
        if not self.compare:
            return [((0, 0), mesh)]
        second = (0, self.size[1]) if self.footage.orientation.transpose else (self.size[0], 0)
        meshes = (mesh, self.unchanged) if self.footage.orientation.mirror_x else (self.unchanged, mesh)
        return [((0, 0), meshes[0]), (second, meshes[1])]
