"""Draws the edges in one frame, before and after the lens is undone."""

import cv2
import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.geometry.mesh import to_pixels
from streamcorrect.lens.estimation.evidence import Evidence
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.model import Lens
from streamcorrect.lens.sample import Sample
from streamcorrect.views.perspective import crop

_STRAIGHT, _CURVED = (0, 220, 60), (255, 60, 40)
_STRAIGHT_WITHIN = 0.4  # pixels


def plot_lens(footage: Footage, lens: Lens) -> Array:
    """Return the plot as RGB. Edges that the lens makes straight are green, and the rest are red."""
    evidence = Evidence.of(Sample.of(footage))
    index = int(np.bincount(evidence.arcs.frames, minlength=1).argmax())
    before = cv2.cvtColor(evidence.pictures[index], cv2.COLOR_GRAY2RGB)
    lens = lens.scaled(evidence.canvas.size)
    view = crop(lens, lens.size)
    after = cv2.remap(before, view.mesh(lens, lens.size).astype(np.float32), None, cv2.INTER_CUBIC)  # type: ignore[call-overload]
    for arc in evidence.arcs.points[evidence.arcs.frames == index]:
        rays = lens.rays(arc)
        plane = np.linalg.svd(rays)[2][-1]
        colour = _STRAIGHT if np.abs(rays @ plane).max() * lens.focal[1] < _STRAIGHT_WITHIN else _CURVED
        moved = to_pixels((rays[:, :2] / np.maximum(rays[:, 2:], 0.01) / view.reach).clip(-9, 9), lens.size)
        for picture, points in ((before, arc), (after, moved)):
            cv2.polylines(picture, [(points * 16).astype(np.int32)], False, colour, 2, cv2.LINE_AA, shift=4)
    return np.hstack([footage.orientation.upright(picture) for picture in (before, after)])
