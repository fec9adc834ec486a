"""Burnt-in text, as a view shows it. It was drawn on the source's pixels, so no lens applies to it."""

from dataclasses import dataclass

import cv2
import numpy as np

from streamcorrect.arrays import Array, ForwardFlow, Mask, Units
from streamcorrect.geometry.mesh import sample, to_pixels
from streamcorrect.lens.model import Lens, frame_centre
from streamcorrect.plan.border import half_size_of
from streamcorrect.views.view import View

_POINTS = 17  # along a box
_INSIDE = 0.998  # units; text that touches the frame's edge is not cut by a view that ends there too
_YIELDING_REACH = 0.3  # of the view's height; lines nearer than this to text have less weight
_LEAST_LINE_WEIGHT = 3e-3
_MARGINS = (0.03, 0.01)  # of the frame's height: beside a box, where a glyph may have been missed, and above and below


def outlines_of(boxes: Units, lens: Lens) -> Array:
    """Pixels (n, 2, points, 2) along the top and the bottom of each box."""
    corners = to_pixels(boxes.clip(-_INSIDE, _INSIDE), lens.size)
    xs = np.linspace(corners[:, 0, 0], corners[:, 1, 0], _POINTS, axis=1)
    return np.stack(np.broadcast_arrays(xs[:, None], corners[..., 1:]), axis=-1)


def with_margin(boxes: Units, lens: Lens) -> Units:
    margin = 2 * np.multiply(_MARGINS, (lens.size[1] / lens.size[0], 1))
    return boxes + np.array([-margin, margin])


@dataclass(frozen=True, eq=False)
class Text:
    mask: Mask
    as_shot: Units  # (rows, cols, 2): where the view's nodes would show if the frame were only scaled to the output
    outlines: Units  # (n, 2, points, 2): the top and the bottom of each box

    @classmethod
    def of(cls, boxes: Units, view: View, in_frame: Units, lens: Lens) -> "Text":
        """`in_frame` is where the view's nodes are in the frame."""
        padded = with_margin(boxes, lens)[:, None, None]
        mask = ((padded[..., 0, :] <= in_frame) & (in_frame <= padded[..., 1, :])).all(axis=-1).any(axis=0)
        as_shot = in_frame * frame_centre(lens.size) / half_size_of(view, lens)
        return cls(np.asarray(mask, np.float32), as_shot, view.units(lens.rays(outlines_of(boxes, lens))))

    def line_weights(self, curves: Units) -> Array:
        """A factor on each line's weight. Text goes back to the source's shape, so the lines beside it must bend too.

        A curve that lies mostly on the text is one of its own edges, and no line of the scene.
        """
        to_text = cv2.distanceTransform((self.mask == 0).astype(np.uint8), cv2.DIST_L2, 3) / len(self.mask)
        distances = sample(to_text[..., None], curves)[..., 0]
        weights = ((distances.min(axis=1) / _YIELDING_REACH) ** 4).clip(_LEAST_LINE_WEIGHT, 1)
        return np.where(np.median(distances, axis=1) > 0, weights, 0)

    @property
    def share_in_view(self) -> float:
        return float(np.isfinite(self.outlines).all(axis=-1).mean())

    def distortion(self, flow: ForwardFlow, aspect: float) -> tuple[float, float]:
        """After the flow: the steepest slope of a line of text in degrees, and the least share of its size left."""
        known, to_plane = np.nan_to_num(self.outlines), np.array([aspect, 1j])
        shown, shot = (self.outlines + sample(flow, known)) @ to_plane, sample(self.as_shot, known) @ to_plane
        with np.errstate(invalid="ignore", divide="ignore"):  # points out of view are NaN
            along, down = (np.diff(shown, axis=axis) / np.diff(shot, axis=axis) for axis in (2, 1))
        return float(np.nanmax(np.abs(np.angle(along, deg=True)))), float(
            min(np.nanmin(along.real), np.nanmin(down.real))
        )
