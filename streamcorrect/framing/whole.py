"""All that a lens saw, as a rectangle: where rectangling starts from."""

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.framing import perspective
from streamcorrect.framing.sight import Sight
from streamcorrect.lens.model import Lens, frame_centre
from streamcorrect.media.picture import Picture
from streamcorrect.solver.lines import WIDEST_GAP, find_lines
from streamcorrect.warp.mesh import nodes_for, unit_grid
from streamcorrect.warp.thumbnail import Thumbnailer

_CURVE_POINTS = 17
_ROUNDING = 6  # the power that tucks a rectangle's corners into a round picture
_RIM_OVERSHOOT = 1.25


class Whole:
    """The frame inside any bars. Units span it from -1 to 1, in the stored orientation."""

    def __init__(self, lens: Lens) -> None:
        self.lens, self._middle, self._rim = lens, np.array(frame_centre(lens.size)), np.inf
        self._half = self._middle - lens.bars
        corners = lens.rays(self._middle + self._half * unit_grid((2, 2)))
        if np.arccos(corners[..., 2].min()) > lens.widest_angle:
            self._middle = np.array(lens.centre)
            self._rim = float(lens.projection.radius(lens.widest_angle)) * min(lens.focal)
            self._half = np.minimum(
                self._half - np.abs(self._middle - frame_centre(lens.size)), _RIM_OVERSHOOT * self._rim
            )

    def pixels(self, units: Array) -> Array:
        offsets = units * self._half
        share = np.linalg.norm(offsets, axis=-1, keepdims=True) / self._rim
        return self._middle + offsets / (1 + share**_ROUNDING) ** (1 / _ROUNDING)

    def units(self, pixels: Array) -> Array:
        offsets = pixels - self._middle
        share = np.linalg.norm(offsets, axis=-1, keepdims=True) / self._rim
        return offsets / np.maximum(1 - share**_ROUNDING, 1e-9) ** (1 / _ROUNDING) / self._half

    def rays(self, units: Array) -> Array:
        return self.lens.rays(self.pixels(units))

    def curves(self, rays: Array) -> Array:
        """The curves (n, points, 2) that straight lines between pairs of rays (n, 2, 3) make, as far as they show."""
        ends = rays / np.linalg.norm(rays, axis=-1, keepdims=True)
        shares = np.linspace(0, 1, 8 * _CURVE_POINTS)
        dense = self.units(self.lens.pixels(ends[:, :1] + shares[:, None] * (ends[:, 1:] - ends[:, :1])))
        curves = []
        for curve in dense:
            inside = (np.abs(curve) < 0.992).all(axis=-1)
            runs = np.flatnonzero(np.diff(inside, prepend=False, append=False)).reshape(-1, 2)
            first, last = max(runs.tolist(), key=lambda run: run[1] - run[0], default=(0, 0))
            if last - first >= 2 * _CURVE_POINTS:
                where, known = np.linspace(first, last - 1, _CURVE_POINTS), np.arange(len(curve))
                curves.append(np.stack([np.interp(where, known, axis) for axis in curve.T], axis=-1))
        return np.reshape(curves, (-1, _CURVE_POINTS, 2))


class LineFinder:
    """Finds a picture's straight lines in a perspective view of all of it, as curves in the whole."""

    def __init__(self, whole: Whole, pixels: int, gap: float = WIDEST_GAP) -> None:
        width, height, _ = np.tan(np.radians(np.minimum(whole.lens.field_of_view(), 130)) / 2)
        size = nodes_for(width / height, pixels)
        view = perspective.full(whole.lens, size)
        self._gap = gap
        self._whole, self._sight, self._thumbnailer = whole, Sight(view.reach), Thumbnailer(view.mesh, size)

    def __call__(self, picture: Picture) -> Array:
        return self._whole.curves(self._sight.rays(find_lines(self._thumbnailer(picture), gap=self._gap)))
