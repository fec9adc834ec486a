"""The views that a fit may start from: the one that keeps most in view first, and the plain crop last."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from streamcorrect.arrays import Array, Mask, Size, Units
from streamcorrect.lens.model import Lens
from streamcorrect.plan.border import Border
from streamcorrect.plan.text import outlines_of, with_margin
from streamcorrect.views.view import View

TEXT, HEADS = "burnt-in text", "heads at the edge"
_SLIGHT_SLOPE = 5.0  # degrees; text that the crop shows whole, and slants by less than this, needs nothing


@dataclass(frozen=True, eq=False)
class Framing:
    view: View
    keeps: tuple[str, ...] = ()  # what the plain crop would cut or distort; the first is given up first
    boxes: Units | None = None  # of the burnt-in text, if it is to keep its shape


class Framings:
    """For a `crop` through an upright `lens`. `heads` and the `boxes` of burnt-in text are in the frame."""

    def __init__(self, crop: View, lens: Lens, heads: Mask, boxes: Units, nodes: Size) -> None:
        self._crop, self._nodes, self._border = crop, nodes, Border(crop, lens)
        self._heads, loses_head = self._border.around_heads(heads)
        outlines = self._border.units(outlines_of(boxes, lens))
        is_reached = self._border.reaches(outlines).all(axis=(1, 2))
        is_cut = (np.abs(outlines) > 1).any(axis=(1, 2, 3))
        lost = {"part of someone": loses_head, TEXT: (is_cut & ~is_reached).any()}
        #: What the crop cuts, and no border can reach.
        self.out_of_reach = [what for what, is_lost in lost.items() if is_lost]
        self._boxes = boxes[is_reached]
        self._needs_text = bool((is_cut | (_slopes(outlines, crop.aspect) > _SLIGHT_SLOPE))[is_reached].any())
        self._text = self._border.units(outlines_of(with_margin(self._boxes, lens), lens)).reshape(-1, 2)

    def __iter__(self) -> Iterator[Framing]:
        for_heads = self._border.expanded(self._heads, self._nodes)
        heads = () if for_heads is self._crop else (HEADS,)
        if self._needs_text:
            view = self._border.expanded(np.concatenate([self._heads, self._text]), self._nodes)
            yield Framing(view, (TEXT, *heads), self._boxes)
        if heads:
            yield Framing(for_heads, heads)
        yield Framing(self._crop)


def _slopes(outlines: Units, aspect: float) -> Array:
    """Each box's steepest, in degrees."""
    return np.abs(np.angle(np.diff(outlines @ np.array([aspect, 1j]), axis=2), deg=True)).max(axis=(1, 2))
