"""Which ray each place in an upright view shows."""

from dataclasses import dataclass

import numpy as np

from streamcorrect.arrays import Array, Reach
from streamcorrect.warp.mesh import sample


@dataclass(frozen=True, eq=False)
class Sight:
    """A perspective view of some `reach`; or any other, with the ray at each of its nodes, and a reach of its shape."""

    reach: Reach
    node_rays: Array | None = None

    @property
    def aspect(self) -> float:
        return self.reach[0] / self.reach[1]

    @property
    def is_perspective(self) -> bool:
        return self.node_rays is None

    def rays(self, units: Array) -> Array:
        """Unit rays (..., 3) at points (..., 2) in view units."""
        if self.node_rays is None:
            rays = np.concatenate([units * self.reach, np.ones_like(units[..., :1])], axis=-1)
        else:
            rays = sample(self.node_rays, units)
        return rays / np.linalg.norm(rays, axis=-1, keepdims=True)
