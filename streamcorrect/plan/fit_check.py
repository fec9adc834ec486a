"""Before a fit is used, it is measured against the observations that it came from."""

import cv2
import numpy as np

from streamcorrect.arrays import Array, ForwardFlow, Rays, Units
from streamcorrect.geometry.mesh import HD_DIAGONAL, locate, nodes_for, nodes_of, sample, unit_grid
from streamcorrect.lens.model import Lens
from streamcorrect.plan.restoring import Scene
from streamcorrect.views.view import View

_MOST_LEAN = 0.9  # degrees
_LEAST_SCALE, _MOST_SCALE = 0.89, 1.3
_MIDDLE_THIRD = 0.31 * unit_grid((9, 9)).reshape(-1, 2)

# Pixels of a 1080p frame. A line with less than the full weight may bend more, as the weight's inverse square root.
_MOST_BEND = 4.0
_BEND_LEFT = 0.5  # any line may keep this share of the bend that it has in the source

# Ratios of a small circle's axes, in all but the worst hundredth of the picture.
_MOST_SQUEEZE = 2.0  # that the flow adds away from people
_MOST_SQUEEZE_FOR_TEXT = 2.4  # likewise, where the other choice is to lose a date
_MOST_STRETCH = 2.0  # beyond what a perspective view gives the same ray
_CELLS, _AROUND_TEXT = 600, 7  # in the picture, and across a square

# Text is given up only if it would be hard to read, since the other choice is to lose it.
_MOST_TEXT_SLOPE = 20.0  # degrees
_LEAST_TEXT_SHOWN = 0.75  # of its outline
_LEAST_TEXT_SIZE = 0.5  # of its size in the source


class FitCheck:
    """For the flows of one `scene`. `plain` is the view that there would be with no people or text."""

    def __init__(self, scene: Scene, plain: View, lens: Lens) -> None:
        self._scene, self._plain, self._lens = scene, plain, lens
        self._half = np.array([plain.aspect, 1]) / np.hypot(plain.aspect, 1)  # units to half-diagonals
        #: Whether the scene with no flow is the plain view.
        self.is_plain = scene.view is plain and scene.text is None

    def fault(self, flow: ForwardFlow) -> str | None:
        """The first harm that a flow would do, in words that can follow "it"."""
        return self._middle(flow) or self._lines(flow) or self._slivers(flow) or self._text(flow)

    def _middle(self, flow: ForwardFlow) -> str | None:
        shown = self._scene.view.rays(locate(unit_grid(nodes_of(flow)) + flow, _MIDDLE_THIRD))
        (a, b), (c, d) = np.linalg.solve(self._linear_map(shown), self._linear_map(self._plain.rays(_MIDDLE_THIRD)))
        lean, scale = np.degrees(np.abs(np.arctan2([c, b], [a, d])).max()), abs(a * d - b * c) ** 0.5
        if not lean <= _MOST_LEAN:  # or it is NaN
            return f"tilted the middle of the picture by {lean:.1f}°"
        return None if _LEAST_SCALE <= scale <= _MOST_SCALE else f"scaled the middle of the picture to {scale:.0%}"

    def _lines(self, flow: ForwardFlow) -> str | None:
        scene, lens = self._scene, self._lens
        in_source = lens.pixels(scene.view.rays(scene.curves)) / (np.hypot(*lens.size) / 2)
        weights = np.maximum(scene.shares * scene.observations, 1e-12)
        allowed = np.maximum(_MOST_BEND / np.sqrt(weights), _BEND_LEFT * _bends(in_source))
        if scene.view is self._plain:  # a rectangle leaves some bend of its own
            allowed += _bends(scene.curves * self._half)
        bends = _bends((scene.curves + sample(flow, scene.curves)) * self._half)
        return f"bent a line by {bends[bends > allowed].max():.0f} px" if (bends > allowed).any() else None

    def _slivers(self, flow: ForwardFlow) -> str | None:
        scene, grid = self._scene, unit_grid(nodes_for(self._plain.aspect, _CELLS))
        shown = _cell_edges((grid + sample(flow, grid)) * self._half)
        on_people = cv2.resize(scene.people, nodes_of(shown), interpolation=cv2.INTER_AREA) > 0.05
        squeeze = np.where(on_people, 1, _axis_ratios(_cell_edges(grid * self._half), shown))
        limits = [(squeeze, _MOST_SQUEEZE_FOR_TEXT if scene.text else _MOST_SQUEEZE)]
        if scene.view is not self._plain:  # an expanded border squeezes the scene before any flow does
            rays = scene.view.rays(grid)
            limits.append((_axis_ratios(_cell_edges(rays), shown) * rays[1:, 1:, 2], _MOST_STRETCH))
        is_judged = np.ones(squeeze.shape, bool)
        if scene.text:  # around text, the picture goes back toward the source's shape
            on_text = cv2.resize(scene.text.mask, nodes_of(shown), interpolation=cv2.INTER_AREA)
            is_judged = cv2.dilate(on_text, np.ones((_AROUND_TEXT, _AROUND_TEXT), np.uint8)) == 0
        for ratios, most in limits:
            if (worst := np.percentile(np.where(is_judged, ratios, 1), 99)) > most:
                return f"squeezed part of the scene {worst:.1f} times"
        return None

    def _text(self, flow: ForwardFlow) -> str | None:
        if not self._scene.text:
            return None
        if self._scene.text.share_in_view < _LEAST_TEXT_SHOWN:
            return "would still have cut the text"
        slope, size = self._scene.text.distortion(flow, self._plain.aspect)
        if slope > _MOST_TEXT_SLOPE:
            return f"slanted the burnt-in text by {slope:.0f}°"
        return f"shrank the burnt-in text to {size:.0%}" if size < _LEAST_TEXT_SIZE else None

    def _linear_map(self, rays: Rays) -> Array:
        """The best fit from the output's middle third to the source pixels that it shows."""
        pixels = self._lens.pixels(rays)
        return (np.linalg.pinv(_MIDDLE_THIRD * self._half) @ (pixels - pixels.mean(axis=0))).T


def _bends(curves: Units) -> Array:
    """Each curve's largest distance from its chord, from half-diagonals to pixels of a 1080p frame."""
    offsets = (curves - curves[:, :1]) @ np.array([1, 1j])
    return HD_DIAGONAL / 2 * np.abs((offsets * np.exp(-1j * np.angle(offsets[:, -1:]))).imag).max(axis=1)


def _cell_edges(field: Array) -> Array:
    """Each cell's mean edge across and down, as columns: (rows - 1, cols - 1, channels, 2)."""
    across, down = np.diff(field, axis=1), np.diff(field, axis=0)
    return np.stack([across[1:] + across[:-1], down[:, 1:] + down[:, :-1]], axis=-1)


def _axis_ratios(before: Array, after: Array) -> Array:
    """The long axis over the short one of what a small circle in each cell becomes."""
    axes = np.linalg.svd(before @ np.linalg.inv(after), compute_uv=False)
    return axes[..., 0] / axes[..., 1]
