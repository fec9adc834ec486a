"""Views that point away from the lens's axis."""

from collections.abc import Callable

import cv2
import numpy as np

from streamcorrect.arrays import Array, Mesh
from streamcorrect.geometry.mesh import border_of
from streamcorrect.lens.model import Lens, frame_centre
from streamcorrect.views.margins import margins


def aimed(yaw: float, pitch: float, roll: float = 0) -> Array:
    """The rotation from a view's frame to the camera's, for radians right, up and clockwise."""
    up, right, clockwise = (cv2.Rodrigues(turn)[0] for turn in np.diag([float(pitch), yaw, roll]))
    return right @ up @ clockwise


def largest(fits: Callable[[float], bool], limit: float, halvings: int = 36) -> float:
    """The largest value from 0 to `limit` that fits."""
    low, high = 0.0, limit
    for _ in range(halvings):
        middle = (low + high) / 2
        low, high = (middle, high) if fits(middle) else (low, middle)
    return low


def aimed_as_shot(unchanged: Mesh, lens: Lens, aim: Array, zoom: float) -> Mesh:
    """The mesh for what the same lens would have shown, uncorrected, with this aim and zoom."""
    middle = np.array(frame_centre(lens.size))

    def rays(points: Array, scale: float) -> Array:
        return lens.rays(lens.centre + scale * (points - middle)) @ aim.T

    border = border_of(unchanged)
    widest = largest(lambda scale: bool(margins(lens, rays(border, scale)).min() >= 0), 1)
    return lens.pixels(rays(unchanged, widest / zoom))
