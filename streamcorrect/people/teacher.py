"""The teacher: detect people and lines, then solve the quasi-conformal mapping on the fine mesh."""

import cv2
import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.framing.sight import Sight
from streamcorrect.people.analyser import Detector, Finding
from streamcorrect.people.quasiconformal import COARSE_VERTICES, FINE_VERTICES, QuasiConformal, Weights
from streamcorrect.solver.lines import NO_LINES, find_lines
from streamcorrect.warp.mesh import nodes_for

_VIEW_PIXELS = 1024 * 576
_COARSE_ROUNDS, _FINE_ROUNDS = 3, 2  # μ is smooth, so the paper's first rounds lose nothing on the coarse mesh


class Teacher:
    looks = 2.0

    def __init__(
        self, detector: Detector, sight: Sight, vertices: int = FINE_VERTICES, weights: Weights | None = None
    ) -> None:
        self._detector = detector
        self.size = nodes_for(sight.aspect, _VIEW_PIXELS)
        self._coarse, self._fine = (
            QuasiConformal(sight, nodes_for(sight.aspect, count), weights) for count in (COARSE_VERTICES, vertices)
        )

    def __call__(self, view: Array) -> Finding:
        mask = tidy(cv2.resize(self._detector(view).astype(np.float32), self.size) > 0.5)
        lines = find_lines(view, mask) if mask.any() else NO_LINES
        return Finding(self.solve(mask, lines), mask, lines, np.ones((1, 1)))

    def solve(self, mask: Array, lines: Array) -> Array:
        flow = self._coarse.solve(mask, lines, _COARSE_ROUNDS)
        return flow if self._fine.nodes == self._coarse.nodes else self._fine.solve(mask, lines, _FINE_ROUNDS, flow)


def tidy(mask: Array) -> Array:
    """Specks removed and pinholes filled, by erosion and dilation."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
    opened = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, disc)
    return cv2.morphologyEx(opened, cv2.MORPH_CLOSE, disc, iterations=2).astype(np.float32)
