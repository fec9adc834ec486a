"""Straight pictures through a lens, each with its rectification and rectangling meshes."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from streamcorrect.analysis.lines import LineFinder
from streamcorrect.arrays import Array, Size
from streamcorrect.geometry.mesh import invert, nodes_for, nodes_of, regrid, to_pixels, unit_grid
from streamcorrect.lens import catalogue
from streamcorrect.lens.model import Lens, frame_centre
from streamcorrect.lens.projections import Polynomial, Rectilinear
from streamcorrect.media.picture import from_array
from streamcorrect.networks.shape import ConboShape
from streamcorrect.plan.lines import Lines
from streamcorrect.plan.rectangling import Rectangling
from streamcorrect.research.training.energy import line_table
from streamcorrect.research.training.pictures import Pictures, panorama_view
from streamcorrect.research.training.shards import Columns
from streamcorrect.views import perspective
from streamcorrect.views.whole_frame import WholeFrame

_PIXELS = 480 * 300
# The paper's ranges for k₁ to k₄, with r in pixels of a 256-pixel square.
_LOWEST, _HIGHEST = np.array([1e-6, 1e-11, 1e-16, 1e-21]), np.array([1e-4, 1e-9, 1e-14, 1e-19])
_PAPER_HALF_DIAGONAL = 128 * 2**0.5


@dataclass(frozen=True)
class Distorted:
    rgb: Array
    lens: Lens
    rectification: Array  # backward flows on the whole frame
    rectangling: Array
    lines: Array  # (n, points, 2), in view units of the whole frame


def make_pair(pictures: Pictures, shape: ConboShape, aspect: float, random: Generator) -> Columns:
    pair, nodes = distorted(pictures, nodes_for(aspect, _PIXELS), random), (shape.nodes, shape.nodes)
    return {
        "rgb": cv2.resize(pair.rgb, (shape.side, shape.side), interpolation=cv2.INTER_AREA),
        "aspect": np.array([aspect], np.float32),
        "rectification": regrid(pair.rectification, nodes).astype(np.float32),
        "rectangling": regrid(pair.rectangling, nodes).astype(np.float32),
        "lines": line_table(pair.lines),
    }


def distorted(pictures: Pictures, size: Size, random: Generator) -> Distorted:
    """A photo or a panorama through the paper's polynomial lens or a real one."""
    lens = _real_lens(size, random) if random.random() < 0.6 else _paper_lens(size, random)
    rays = lens.rays(to_pixels(unit_grid(size), size))
    photos = pictures.scenes + [photo.rgb for photo in pictures.people]
    if pictures.panoramas and (random.random() < 0.45 or not photos):
        rgb = panorama_view(pictures.panoramas[random.integers(len(pictures.panoramas))], rays, random)
    else:
        rgb = photo_view(photos[random.integers(len(photos))], rays)
    whole, grid = WholeFrame(lens), unit_grid(perspective.mesh_nodes(size))
    lines = Lines.of([LineFinder(lens, 560 * 350)(from_array(rgb))], lens)
    curves, shares = lines.curves(whole.units_of_rays)
    flow = Rectangling(whole, size[0] / size[1], vertices=500).solve(curves, shares)
    return Distorted(
        rgb, lens, whole.units_of_rays(perspective.crop(lens, size).rays(grid)) - grid, invert(flow), curves
    )


def photo_view(photo: Array, rays: Array) -> Array:
    """What `rays` see of a straight photo that all but fills their view. The far corners leave it and are mirrored, or
    its middle would be blown up to a blur."""
    plane, size = rays[..., :2] / np.maximum(rays[..., 2:], 0.1), nodes_of(photo)
    where = plane / np.percentile(np.abs(plane / size).max(axis=-1), 93) / 2 + frame_centre(size)
    return cv2.remap(photo, where.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)  # type: ignore[call-overload]


def _real_lens(size: Size, random: Generator) -> Lens:
    wide = [entry.lens for entry in catalogue.entries() if not isinstance(entry.lens.projection, Rectilinear)]
    lens = wide[random.integers(len(wide))]
    plain = [lens for lens in wide if not lens.stretch]
    if not (fitted := lens.fitted(size)):
        lens = plain[random.integers(len(plain))]
        focal = lens.focal[0] * float(np.hypot(*size) / np.hypot(*lens.size))
        fitted = Lens(size, (focal, focal), frame_centre(size), lens.projection)
    return fitted.zoomed(random.uniform(1, 1.25))


def _paper_lens(size: Size, random: Generator) -> Lens:
    """The ranges reach lenses far wider than any camera's, so the focal length is chosen to see 100° to 150°."""
    k = random.uniform(_LOWEST, _HIGHEST) * random.uniform(0.1, 0.6) * _PAPER_HALF_DIAGONAL ** np.arange(2, 9, 2)
    focal = (1 + k.sum()) / np.tan(np.radians(np.clip(95 + 25 * k.sum(), 100, 150) / 2))
    pixels = float(focal * np.hypot(*size) / 2)
    return Lens(size, (pixels, pixels), frame_centre(size), Polynomial(tuple(k * focal ** np.arange(2, 9, 2))))
