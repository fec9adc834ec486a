"""The output's size and the view that fills it."""

from dataclasses import dataclass

import numpy as np

from streamcorrect.arrays import Array, Size
from streamcorrect.errors import SettingsError
from streamcorrect.framing import perspective
from streamcorrect.framing.perspective import View
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.model import Lens
from streamcorrect.settings import LARGEST_SIDE, Settings


@dataclass(frozen=True)
class Layout:
    """Sizes are in the stored orientation."""

    lens: Lens
    footage: Footage
    wanted: Size
    size: Size  # once rounded for the encoder
    pixel_aspect: float
    view: View  # a perspective one; rectangling finds its own for each shot
    unchanged: Array  # the mesh at strength 0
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
        view = (perspective.full if whole else perspective.crop)(lens, size, pixel_aspect)
        unchanged = perspective.unchanged(footage.size, size, whole, footage.pixel_aspect / pixel_aspect)
        return cls(lens, footage, wanted, size, pixel_aspect, view, unchanged, settings.compare)

    @property
    def canvas(self) -> Size:
        """The size of an output frame."""
        across, down = self.footage.orientation.pair((2, 1)) if self.compare else (1, 1)
        return self.size[0] * across, self.size[1] * down

    def panels(self, mesh: Array) -> list[tuple[tuple[int, int], Array]]:
        """Each panel's corner and mesh. Seen upright, the original is on the left."""
        if not self.compare:
            return [((0, 0), mesh)]
        second = (0, self.size[1]) if self.footage.orientation.transpose else (self.size[0], 0)
        meshes = (mesh, self.unchanged) if self.footage.orientation.mirror_x else (self.unchanged, mesh)
        return [((0, 0), meshes[0]), (second, meshes[1])]
