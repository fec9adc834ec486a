"""What an observation found, drawn on the source picture."""

from collections.abc import Collection

import cv2
import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.geometry.mesh import to_pixels
from streamcorrect.lens.model import Lens
from streamcorrect.plan.fit import StillPlan

OVERLAYS = ("people", "lines", "mesh", "flow", "confidence")
_PEOPLE, _LINES, _MESH = (255, 70, 160), (60, 255, 120), (255, 255, 255)
_FULL_FLOW = 0.1  # view units
_SUBPIXEL = 4  # bits


def drawn(source: Array, plan: StillPlan, lens: Lens, wanted: Collection[str]) -> Array:
    """An upright RGB picture with overlays."""
    picture, width = source.copy(), max(1, round(source.shape[1] / 640))

    def polylines(curves: list[Array], colour: tuple[int, int, int], thickness: int) -> None:
        points = [(curve * (1 << _SUBPIXEL)).astype(np.int32) for curve in curves]
        cv2.polylines(picture, points, False, colour, thickness, cv2.LINE_AA, _SUBPIXEL)

    people, lines, restoring = plan.observation.people, plan.observation.lines, plan.fit.restoring
    if restoring:
        rasters = {"flow": flow_colours(restoring.flow), "confidence": confidence_colours(restoring.confidence)}
        cells = plan.fit.framed.mesh(lens, (65, 37))
        for colours in (colours for name, colours in rasters.items() if name in wanted):
            picture = cv2.addWeighted(picture, 0.45, _painted(picture, cells, colours), 0.55, 0)
    if "people" in wanted and people is not None:
        mask = cv2.resize(people, lens.size) > 0.5
        contours = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
        polylines([contour[:, 0] for contour in contours], _PEOPLE, 2 * width)
    if "lines" in wanted and lines is not None:
        ends = lens.rays(to_pixels(lines, lens.size))
        polylines(list(lens.pixels(np.linspace(ends[:, 0], ends[:, 1], 16, axis=1))), _LINES, width)
    if "mesh" in wanted:
        polylines([*plan.mesh[::6], *plan.mesh.swapaxes(0, 1)[::6]], _MESH, 1)
    return picture


def flow_colours(flow: Array) -> Array:
    """RGB: hue is the direction, and white is no movement."""
    x, y = np.moveaxis(flow, -1, 0)
    hsv = np.dstack([np.degrees(np.arctan2(y, x)) % 360, np.minimum(np.hypot(x, y) / _FULL_FLOW, 1), np.ones_like(x)])
    return (255 * cv2.cvtColor(hsv.astype(np.float32), cv2.COLOR_HSV2RGB)).astype(np.uint8)


def confidence_colours(confidence: Array) -> Array:
    """RGB: dark blue is unsure, and yellow is sure."""
    return cv2.applyColorMap((255 * confidence.clip(0, 1)).astype(np.uint8), cv2.COLORMAP_VIRIDIS)[..., ::-1]


def _painted(picture: Array, mesh: Array, colours: Array) -> Array:
    """The picture with a raster painted on it, through a mesh, cell by cell."""
    cells, painted, nodes = (mesh.shape[1] - 1, mesh.shape[0] - 1), picture.copy(), mesh.round().astype(np.int32)
    quads = np.stack([nodes[:-1, :-1], nodes[:-1, 1:], nodes[1:, 1:], nodes[1:, :-1]], axis=2).reshape(-1, 4, 2)
    for quad, colour in zip(
        quads, cv2.resize(np.ascontiguousarray(colours), cells).reshape(-1, 3).tolist(), strict=True
    ):
        cv2.fillConvexPoly(painted, quad, colour)
    return painted
