"""Turns a frame's geometry into its mesh."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from streamcorrect.arrays import Mesh, Rays
from streamcorrect.geometry.mesh import border_of, outlined_area, regrid, zoomed_in
from streamcorrect.lens.model import Lens
from streamcorrect.plan.layout import Layout
from streamcorrect.plan.pose import Pose
from streamcorrect.views.whole_frame import WholeFrame

_WOBBLE_STEP = 3  # nodes; wobble is smooth, and costs more at a node than all the rest


@dataclass(frozen=True, eq=False)
class Geometry:
    rays: Rays  # one at each node of the upright output, in the upright camera's frame
    lens: Lens  # in the stored orientation
    pose: Pose | None = None  # the virtual camera's pose, where it differs from the real one's


def compose(geometry: Geometry, layout: Layout, strength: float) -> Mesh:
    """Project the rays through the lens, and blend the mesh by strength. The geometry's pose is ignored."""
    mesh = geometry.lens.pixels(layout.footage.orientation.stored_flow(geometry.rays))
    if not layout.shows_blank:  # among rays the frame's edge is concave, so a blend of two views may cross it
        mesh = mesh.clip(0, np.subtract(geometry.lens.size, 1))
    return mesh if strength == 1 else layout.unchanged + strength * (mesh - layout.unchanged)


class Composer:
    """Makes meshes from geometry. Strength blends the view of a camera at rest and the pose is applied afterwards, so a
    lower strength never brings shake back."""

    def __init__(self, layout: Layout, strength: float) -> None:
        self.layout, self._strength = layout, strength
        self._composed: tuple[Geometry, Mesh] | None = None
        self._blended: tuple[Geometry, Rays] | None = None

    def mesh(self, geometry: Geometry) -> Mesh:
        """Return a read-only mesh. It is the same array for as long as the geometry is the same."""
        last = self._composed
        if not last or not _rest_alike(last[0], geometry) or last[0].pose is not geometry.pose:
            last = self._composed = geometry, self._mesh(geometry)
            last[1].flags.writeable = False
        return last[1]

    def resting(self, geometry: Geometry) -> Rays:
        """Return the rays of the upright view at this strength, before any pose is applied."""
        if self._strength == 1:
            return geometry.rays
        last = self._blended
        if not last or not _rest_alike(last[0], geometry):
            stored = geometry.lens.rays(compose(geometry, self.layout, self._strength))
            last = self._blended = geometry, self.layout.footage.orientation.upright_flow(stored)
        return last[1]

    def _mesh(self, geometry: Geometry) -> Mesh:
        if not (pose := geometry.pose):
            return compose(geometry, self.layout, self._strength)
        resting, nodes = self.resting(geometry), self.layout.nodes
        rays = pose.turned(zoomed_in(resting, 1 - pose.crop, nodes))
        if pose.has_wobble:
            across, down = (count // _WOBBLE_STEP + 2 for count in nodes)
            sparse = pose.turned(zoomed_in(resting, 1 - pose.crop, (across, down)))
            rays += regrid(pose.wobbled(sparse, self.layout.upright(geometry.lens)) - sparse, nodes)
        return compose(Geometry(rays, geometry.lens), self.layout, 1)


def _rest_alike(first: Geometry, second: Geometry) -> bool:
    return first.rays is second.rays and first.lens is second.lens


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
    """Return the share of the lens's picture that a mesh shows."""
    outline = border_of(mesh).clip(lens.bars, np.subtract(lens.size, 1) - lens.bars)
    return min(outlined_area(outline) / _whole_area(lens), 1.0)


@lru_cache(maxsize=4)
def _whole_area(lens: Lens) -> float:
    return WholeFrame(lens).area
