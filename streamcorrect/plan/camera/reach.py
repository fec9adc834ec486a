"""How a narrow view moves about in the source, and how far it can go."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.spatial.transform import Rotation

from streamcorrect.arrays import Array, Rays
from streamcorrect.geometry.mesh import border_of, unit_grid
from streamcorrect.lens.model import Lens
from streamcorrect.plan.layout import Layout
from streamcorrect.views.aiming import largest
from streamcorrect.views.margins import margins

_ORDINARY = 90.0  # degrees across the diagonal, up to which a lens hardly stretches anyone
_TIGHTEST = 0.8  # of a turning view, that is kept in order to reach someone at the frame's edge
_USED = 0.88  # of its half-angles, which that crop may narrow
_LEAST_ROOM = np.radians(2)


@dataclass(frozen=True, eq=False)
class Reach:
    """A *gaze* is how far right and up the view looks from its heading.

    In a wide picture the view turns, so that people keep their shape, and a gaze is in radians. In an ordinary one it
    `slides`, as a crop would, so that it keeps the whole height, and a gaze is in tangents.
    """

    slides: bool
    half: Array  # of the view's width and height
    least: Array
    most: Array

    @staticmethod
    @lru_cache(maxsize=4)
    def of(layout: Layout, lens: Lens) -> "Reach":
        """`lens` is upright."""
        view, border = layout.plain_view(lens), border_of(unit_grid((9, 9)))
        slides = lens.field_of_view()[2] <= _ORDINARY
        half = np.array(view.reach) if slides else _USED * np.arctan(view.reach)
        reach, tolerance = Reach(slides, half, np.zeros(2), np.zeros(2)), (0.002 if slides else 0.01) * min(lens.size)

        def farthest(rays: Rays, way: Array) -> float:
            def fits(distance: float) -> bool:
                matrix = layout.heading @ reach.matrices(distance * way[None])[0] @ layout.heading.T
                return bool(margins(lens, rays @ matrix.T).min() > -tolerance)

            return largest(fits, np.pi / 2, 13)

        def ranges(scale: float) -> Array:
            rays = view.rays(scale * border)
            return np.array([[farthest(rays, sign * way) for way in np.eye(2)] for sign in (-1, 1)])

        if slides:
            back, forth = (ranges(1) - tolerance / min(lens.focal)).clip(0)
        else:
            is_narrower = ranges(0.97).sum(axis=0) > 2 * _LEAST_ROOM + 0.06 * np.arctan(view.reach)
            back, forth = np.where(is_narrower, ranges(_TIGHTEST), ranges(1))
        return replace(reach, least=-back, most=forth)

    def gazes_at(self, rays: Rays) -> Array:
        """That put these rays, in the heading's axes, in the middle of the view."""
        x, y, z = np.moveaxis(rays, -1, 0)
        if self.slides:
            return np.stack([x, -y], axis=-1) / np.maximum(z, 0.1)[..., None]
        return np.stack([np.arctan2(x, z), np.arctan2(-y, np.hypot(x, z))], axis=-1)

    def matrices(self, gazes: Array) -> Array:
        """From the view to the virtual camera (n, 3, 3)."""
        if not self.slides:
            return Rotation.from_euler("YX", gazes).as_matrix()
        matrices = np.tile(np.eye(3), (len(gazes), 1, 1))
        matrices[:, :2, 2] = gazes * (1, -1)
        return matrices
