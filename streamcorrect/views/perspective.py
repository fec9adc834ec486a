"""Perspective views of what a lens saw: the widest with no blank, or one that shows everything."""

from dataclasses import replace

import numpy as np

from streamcorrect.arrays import Array, Mesh, Size
from streamcorrect.geometry.mesh import border_of, outlined_area, to_pixels, unit_grid
from streamcorrect.lens.model import Lens
from streamcorrect.lens.projections import Rectilinear
from streamcorrect.views.aiming import largest
from streamcorrect.views.margins import margins
from streamcorrect.views.view import View, through_plane

MESH_CELLS = 128  # on the long side
# A perspective view grows without bound toward 90 degrees, so very wide lenses are cut off at these half-angles.
_WIDEST_CROP_CORNER = np.radians(67.5)
_WIDEST_FULL_SIDE = np.radians(75)


def mesh_nodes(size: Size) -> Size:
    cols, rows = (max(2, round(MESH_CELLS * side / max(size))) + 1 for side in size)
    return cols, rows


def crop(lens: Lens, size: Size, pixel_aspect: float = 1, aim: Array | None = None, zoom: float = 1) -> View:
    """The widest view with no blank, or the middle of it."""
    shape, grid = _shape(size, pixel_aspect), unit_grid(mesh_nodes(size))
    border = border_of(grid) * shape
    widest = lens.widest_angle if isinstance(lens.projection, Rectilinear) else _WIDEST_CROP_CORNER

    def fits(scale: float) -> bool:
        rays = through_plane(border * scale)
        return bool(margins(lens, rays if aim is None else rays @ aim.T).min() >= 0)

    return replace(_view(shape * largest(fits, float(np.tan(min(widest, lens.widest_angle)))) / zoom), aim=aim)


def full(lens: Lens, size: Size, pixel_aspect: float = 1) -> View:
    """The narrowest view that shows the whole frame."""
    shape, grid = _shape(size, pixel_aspect), unit_grid(mesh_nodes(size))
    live = 1 - 2 * np.array(lens.bars) / np.subtract(lens.size, 1)
    rays = lens.rays(to_pixels(border_of(grid) * live, lens.size))
    sideways = np.hypot(rays[:, :1], rays[:, 1:2])
    widest = lens.widest_angle if isinstance(lens.projection, Rectilinear) else min(lens.rim, _WIDEST_FULL_SIDE)
    plane = rays[:, :2] / sideways * np.tan(np.minimum(np.arctan2(sideways, rays[:, 2:]), widest))
    return _view(shape * np.abs(plane / shape).max())


def unchanged(source: Size, size: Size, whole: bool = False, widening: float = 1) -> Mesh:
    """The mesh that only resizes. To another shape it crops, or with `whole` it pads.

    `widening` is how much wider the source's pixels are than the output's.
    """
    ratios = np.divide(source, size) * (widening, 1)
    scale = (ratios.max() if whole else ratios.min()) / np.array([widening, 1])
    if widening == 1 and 0 <= np.subtract(source, size).min() <= np.subtract(source, size).max() <= 1:
        # A size rounded for the codec drops a row, which keeps every pixel sharp.
        return to_pixels(unit_grid(mesh_nodes(size)), size)
    return unit_grid(mesh_nodes(size)) * np.subtract(size, 1) / 2 * scale + np.subtract(source, 1) / 2


def best_aspect(lens: Lens, pixel_aspect: float = 1) -> float:
    """The stored width over height of the crop that keeps most of the frame."""

    def kept(aspect: float) -> float:
        size = (round(1000 * aspect), 1000)
        return outlined_area(border_of(crop(lens, size, pixel_aspect).mesh(lens, mesh_nodes(size))))

    own = lens.size[0] / lens.size[1]
    return max((own * 1.04**step for step in sorted(range(-12, 13), key=abs)), key=kept)


def _shape(size: Size, pixel_aspect: float) -> Array:
    """The extent between the first and last pixel centres, with a half-diagonal of 1."""
    extent = np.array([(size[0] - 1) * pixel_aspect, size[1] - 1])
    return extent / np.hypot(*extent)


def _view(reach: Array) -> View:
    return View((float(reach[0]), float(reach[1])))
