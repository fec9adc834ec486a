"""The view that each shot gets."""

from typing import Protocol

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.framing.layout import Layout
from streamcorrect.framing.perspective import View
from streamcorrect.lens.projections import Rectilinear
from streamcorrect.media.picture import Picture
from streamcorrect.settings import Settings


class Shot(Protocol):
    view: View

    def mesh(self, picture: Picture, time: float) -> Array: ...


class Framer(Protocol):
    head_seconds: float  # of a shot, which it would like to see first

    def shot(self, head: list[Picture]) -> Shot: ...


class Fixed:
    """One view, whatever the pictures."""

    head_seconds = 0.0

    def __init__(self, view: View) -> None:
        self.view = view

    def shot(self, head: list[Picture]) -> "Fixed":
        return self

    def mesh(self, picture: Picture, time: float) -> Array:
        return self.view.mesh


def framer_for(layout: Layout, settings: Settings) -> Framer:
    corners = layout.view.mesh[[0, -1], [0, -1]]
    fills = np.allclose(corners, np.outer([0, 1], np.subtract(layout.lens.size, 1)), atol=2)
    if settings.frame != "rectangle" or (fills and isinstance(layout.lens.projection, Rectilinear)):
        return Fixed(layout.view)
    from streamcorrect.framing.rectangle import Rectangler

    return Rectangler(layout.lens, layout.footage, layout.size, layout.pixel_aspect, settings.refine)
