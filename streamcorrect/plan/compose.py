"""A frame's geometry becomes its mesh."""

from dataclasses import dataclass

import numpy as np

from streamcorrect.arrays import Mesh, Rays
from streamcorrect.lens.model import Lens
from streamcorrect.plan.layout import Layout
from streamcorrect.views.whole_frame import WholeFrame
from streamcorrect.warp.mesh import border_of, outlined_area


@dataclass(frozen=True, eq=False)
class Geometry:
    rays: Rays  # at each node of the upright output, in the upright camera's frame
    lens: Lens  # as stored


def compose(geometry: Geometry, layout: Layout, strength: float) -> Mesh:
    """Rays are projected last. Strength blends what a camera at rest would show, and so has no say in its pose."""
    mesh = geometry.lens.pixels(layout.footage.orientation.stored_flow(geometry.rays))
    if not layout.shows_blank:  # the frame's edge is hollow among rays, so a blend of two views may just leave it
        mesh = mesh.clip(0, np.subtract(geometry.lens.size, 1))
    return mesh if strength == 1 else layout.unchanged + strength * (mesh - layout.unchanged)


class ViewKept:
    """The mean `share_kept` over a clip's frames."""

    def __init__(self, lens: Lens) -> None:
        self._lens, self._frames, self.share = lens, 0, 1.0
        self._latest: tuple[Mesh, float] | None = None

    def add(self, mesh: Mesh) -> None:
        if not self._latest or self._latest[0] is not mesh:
            self._latest = mesh, share_kept(mesh, self._lens)
        self._frames += 1
        self.share += (self._latest[1] - self.share) / self._frames


def share_kept(mesh: Mesh, lens: Lens) -> float:
    """Of the picture that the lens saw."""
    outline = border_of(mesh).clip(lens.bars, np.subtract(lens.size, 1) - lens.bars)
    return min(outlined_area(outline) / WholeFrame(lens).area, 1.0)
