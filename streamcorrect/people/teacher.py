"""The teacher: detect people and lines, then solve the quasi-conformal mapping on the fine mesh."""

from collections.abc import Callable

import cv2
import numpy as np

from streamcorrect.arrays import Array, Reach
from streamcorrect.people import quasiconformal
from streamcorrect.people.analyser import Finding
from streamcorrect.people.lines import find_lines
from streamcorrect.warp.mesh import nodes_for

Detector = Callable[[Array], Array]  # an RGB picture to a mask, not 0 on people

_VIEW_PIXELS = 1024 * 576


class Teacher:
    looks = 2.0

    def __init__(self, detector: Detector, reach: Reach, vertices: int = quasiconformal.FINE_VERTICES) -> None:
        self._detector, self._reach = detector, reach
        self.size = nodes_for(reach[0] / reach[1], _VIEW_PIXELS)
        self._nodes = nodes_for(reach[0] / reach[1], vertices)

    def __call__(self, view: Array) -> Finding:
        mask = tidy(self._detector(view) > 0)
        lines = find_lines(view, mask) if mask.any() else np.zeros((0, 2, 2))
        return Finding(quasiconformal.solve(self._reach, mask, lines, self._nodes), mask, lines, np.ones((1, 1)))


def tidy(mask: Array) -> Array:
    """Specks removed and pinholes filled, by erosion and dilation."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
    opened = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, disc)
    return cv2.morphologyEx(opened, cv2.MORPH_CLOSE, disc, iterations=2).astype(np.float32)
