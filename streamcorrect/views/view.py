"""Which ray each place in a picture shows."""

from dataclasses import dataclass

import numpy as np

from streamcorrect.arrays import Array, BackwardFlow, Mesh, Rays, Reach, Size, Units
from streamcorrect.geometry.mesh import locate, nodes_of, sample, unit_grid
from streamcorrect.lens.model import Lens


@dataclass(frozen=True, eq=False)
class View:
    """A perspective view along the lens's axis, or turned by `aim`. With `node_rays` it is a warped view instead."""

    reach: Reach
    node_rays: Rays | None = None
    aim: Array | None = None  # (3, 3): from the view's frame to the camera's

    @property
    def aspect(self) -> float:
        return self.reach[0] / self.reach[1]

    @property
    def is_perspective(self) -> bool:
        return self.node_rays is None

    @property
    def diagonal_fov(self) -> float:
        return float(2 * np.degrees(np.arctan(np.hypot(*self.reach))))

    def rays(self, units: Units) -> Rays:
        """The unit rays that these places show."""
        rays = through_plane(units * self.reach) if self.node_rays is None else sample(self.node_rays, units)
        rays = rays if self.aim is None else rays @ self.aim.T
        return rays / np.linalg.norm(rays, axis=-1, keepdims=True)

    def units(self, rays: Rays) -> Units:
        """Where rays show. Those out of view are NaN, or beyond ±1."""
        rays = rays if self.aim is None else rays @ self.aim
        if self.node_rays is None:
            return rays[..., :2] / np.maximum(rays[..., 2:], 1e-6) / self.reach
        return locate(_stereographic(self.node_rays), _stereographic(rays))

    def warped(self, flow: BackwardFlow) -> "View":
        return View(self.reach, self.rays(unit_grid(nodes_of(flow)) + flow))

    def mesh(self, lens: Lens, nodes: Size) -> Mesh:
        return lens.pixels(self.rays(unit_grid(nodes)))


def through_plane(points: Units) -> Rays:
    """The rays through points of the plane z = 1."""
    return np.concatenate([points, np.ones_like(points[..., :1])], axis=-1)


def _stereographic(rays: Rays) -> Units:
    """Unlike the plane z = 1, it holds rays from behind the camera too."""
    return rays[..., :2] / (np.linalg.norm(rays, axis=-1, keepdims=True) + rays[..., 2:])
