"""`--frame rectangle`: ConBo-Net's mesh, refined by the solver, and held for the shot."""

from collections.abc import Callable
from functools import cached_property
from itertools import islice

import cv2
import numpy as np

from streamcorrect.arrays import Array, Size
from streamcorrect.framing import perspective
from streamcorrect.framing.perspective import View
from streamcorrect.framing.rectangling import Rectangling
from streamcorrect.framing.whole import LineFinder, Whole
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.model import Lens
from streamcorrect.media.picture import Picture
from streamcorrect.networks.rectangler import OnnxRectangler
from streamcorrect.warp.mesh import eased, invert, nodes_for, nodes_of, regrid, unfolded, unit_grid
from streamcorrect.warp.thumbnail import Thumbnailer

_DETAIL, _POOLED_DETAIL = 1024 * 640, 640 * 400  # pixels in which lines are looked for
_MOST_POOLED, _SAMPLE_STRIDE = 10, 8
_GAP = 0.08  # of the diagonal, across which pieces are one line; or a row of windows would arch
_EASE = 2.0  # seconds
_SIGNATURE = (128, 72)
_STILL_SHIFT, _STILL_LIKENESS = 1.5, 0.25


class HeldMesh:
    """A mesh fitted to a still camera's lines would ripple if the camera moved. So then, once, it eases to `moving`."""

    def __init__(self, view: View, reference: Picture | None = None, moving: Callable[[], Array] | None = None) -> None:
        self.view, self._moving = view, moving
        self._reference = _signature(reference) if reference else None
        self._eased: tuple[float, Array] | None = None

    def mesh(self, picture: Picture, time: float) -> Array:
        if self._reference is not None and self._moving and _has_moved(self._reference, picture):
            self._reference, self._eased = None, (time, self._moving())
        if not self._eased:
            return self.view.mesh
        share = min(abs(time - self._eased[0]) / _EASE, 1)
        return eased(self.view.mesh, self._eased[1], share)


class Rectangler:
    head_seconds = 1.0

    def __init__(
        self,
        lens: Lens,
        footage: Footage,
        size: Size,
        pixel_aspect: float,
        refine: bool = True,
        network: OnnxRectangler | None = None,
    ) -> None:
        self._whole, self._footage, self._refine, self._opening = Whole(lens), footage, refine, True
        self._straight = perspective.crop(lens, size, pixel_aspect)
        self._aspect = self._straight.reach[0] / self._straight.reach[1]
        self._solver, self.network = Rectangling(self._whole, self._aspect), network or OnnxRectangler()
        self._grid = unit_grid(nodes_of(self._straight.mesh))
        self._thumbnailer = Thumbnailer(footage.orientation.upright(self._whole.pixels(self._grid)), self.network.size)

    def shot(self, head: list[Picture]) -> HeldMesh:
        """The framing for a shot that begins with these frames."""
        opening, self._opening = self._opening, False
        # Where the footage can be sampled, its opening goes by the samples alone. So every chapter of a recording
        # begins with one mesh, and a camera that will move later never has to ease over.
        pictures = self._samples + head if opening else head
        if _any_moved(_spread(head)) or (opening and _any_moved(self._samples + head[:1])):
            return HeldMesh(self._pooled or self.fit(_spread(head), pooled=True))
        view = self.fit(pictures[:1], pooled=False)
        return HeldMesh(view, head[0], lambda: (self._pooled or self._view(self._solver.solve([], pooled=True))).mesh)

    def fit(self, pictures: list[Picture], pooled: bool) -> View:
        turn, rectification = self._footage.orientation, self._whole.units(self._straight.mesh) - self._grid
        aspect = self._aspect ** (-1 if turn.transpose else 1)
        flows = [self.network(self._thumbnailer(p), turn.upright_flow(rectification), aspect).flow for p in pictures]
        flow = invert(unfolded(turn.stored_flow(np.mean(flows, axis=0)), least_area=0.25))
        if self._refine:
            find = LineFinder(self._whole, _POOLED_DETAIL if pooled else _DETAIL, _GAP)
            flow = self._solver.solve([find(picture) for picture in pictures], pooled, flow)
        return self._view(flow)

    @cached_property
    def _samples(self) -> list[Picture]:
        runs = self._footage.sample() if self._footage.sample else ()
        return _spread([picture for run in runs for picture in islice(run, 0, None, _SAMPLE_STRIDE)])

    @cached_property
    def _pooled(self) -> View | None:
        """One mesh for lines from all over the footage."""
        return self.fit(self._samples, pooled=True) if len(self._samples) > 1 else None

    def _view(self, forward: Array) -> View:
        backward = invert(unfolded(regrid(forward, nodes_for(self._aspect, 2400))))
        units = self._grid + unfolded(regrid(backward, nodes_of(self._grid)))
        return View(self._straight.reach, self._whole.pixels(units), self._whole.rays(units))


def _spread(pictures: list[Picture]) -> list[Picture]:
    return [pictures[round(i)] for i in np.linspace(0, len(pictures) - 1, min(len(pictures), _MOST_POOLED))]


def _any_moved(pictures: list[Picture]) -> bool:
    reference = _signature(pictures[0])
    return any(_has_moved(reference, picture) for picture in pictures[1:])


def _signature(picture: Picture) -> Array:
    samples = picture.planes[0].samples
    sparse = samples[:: max(1, samples.shape[0] // 216), :: max(1, samples.shape[1] // 384)]
    return cv2.resize(sparse.astype(np.float32), _SIGNATURE, interpolation=cv2.INTER_AREA)


def _has_moved(reference: Array, picture: Picture) -> bool:
    """Phase correlation follows the background, whoever walks through it."""
    window = cv2.createHanningWindow(_SIGNATURE, cv2.CV_32F)
    shift, likeness = cv2.phaseCorrelate(reference * window, _signature(picture) * window)
    return bool(np.linalg.norm(shift) > _STILL_SHIFT or likeness < _STILL_LIKENESS)
