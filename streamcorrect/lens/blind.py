"""`--lens conbo`: the lens that ConBo-Net's rectification branch sees. It always answers, and gives no uncertainty."""

from itertools import islice

import numpy as np

from streamcorrect.arrays import Array, Size
from streamcorrect.errors import LensError
from streamcorrect.geometry.mesh import nodes_of, to_pixels, unit_grid
from streamcorrect.lens.estimation.distortion import Canvas, Distortion
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.lens.model import Lens, frame_centre
from streamcorrect.networks.rectangler import Rectangler
from streamcorrect.warp.thumbnail import Thumbnailer

_BENDS = np.arange(-0.9, 0.001, 0.005)


def blind_lens(footage: Footage) -> LensChoice:
    network, orientation = Rectangler(), footage.orientation
    size = (round(footage.size[0] * footage.pixel_aspect), footage.size[1])
    width, height = orientation.pair(size)
    thumbnailer = Thumbnailer(orientation.upright(to_pixels(unit_grid((3, 3)), footage.size)), network.size)
    pictures = (picture for run in (footage.sample() if footage.sample else ()) for picture in islice(run, 0, 60, 12))
    flows = [network.rectification(thumbnailer(picture), width / height) for picture in pictures]
    if not flows:
        raise LensError("--lens conbo needs a picture to look at")
    lens = lens_of_crop(orientation.stored_flow(np.median(flows, axis=0)), size).scaled(footage.size)
    return LensChoice(lens, "pictures", "as ConBo-Net's rectification branch guesses it")


def lens_of_crop(flow: Array, size: Size) -> Lens:
    """The typical lens whose straightened crop is nearest to this backward flow."""
    canvas = Canvas(size, frame_centre(size), size, float(np.hypot(*size) / 2))
    grid = unit_grid(nodes_of(flow))
    output, source = (canvas.points(to_pixels(units, size)) for units in (grid, grid + flow))

    def error(distortion: Distortion) -> float:
        flat = output.xy * distortion.rays(source).at[..., 2:]
        return float(((source.xy - flat * (source.xy * flat).sum() / (flat * flat).sum()) ** 2).sum())

    best = min(map(Distortion.typical, _BENDS), key=error)
    return best.lens(canvas, best.typical_focal)
