"""How different two lenses are."""

import cv2
import numpy as np

from streamcorrect.geometry.mesh import HD_DIAGONAL
from streamcorrect.lens.model import Lens

_WIDEST = np.cos(np.radians(65))


def distance(used: Lens, true: Lens) -> float:
    """How far footage corrected with one lens is from a perspective view if the other is true: the RMS over the
    cropped output, in pixels of a 1080p frame, after the best homography."""
    middle, half = np.subtract(used.size, 1) / 2, np.subtract(used.size, 1) / 2 - used.bars
    sides = used.rays(middle + half * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]]))
    tangents = np.abs(sides[:, :2]).max(axis=1) / np.maximum(sides[:, 2], 1e-3)
    scale = min((tangents / half.repeat(2)).min(), np.tan(min(used.rim, 1.18)) / np.hypot(*half))
    nodes = np.stack(np.meshgrid(np.linspace(-1, 1, 17), np.linspace(-1, 1, 11)), axis=-1).reshape(-1, 2) * half
    rays = true.rays(used.pixels(np.c_[nodes * scale, np.ones(len(nodes))]))
    near = rays[:, 2] > _WIDEST
    plane, nodes = rays[near, :2] / rays[near, 2:], nodes[near]
    homography = cv2.findHomography(plane, nodes)[0] if near.sum() > 8 else None
    if homography is None:
        return HD_DIAGONAL
    error = cv2.perspectiveTransform(plane[None], homography)[0] - nodes
    return float(np.sqrt((error**2).sum(axis=1).mean()) * HD_DIAGONAL / np.hypot(*half) / 2)
