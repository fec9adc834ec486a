"""Small shaky clips with their truth."""

from functools import cache

import numpy as np

from streamcorrect import correct
from streamcorrect.geometry.mesh import corner_areas
from streamcorrect.plan.compose import share_kept
from streamcorrect.sample.shaky import ShakyCamera, tremor
from tests.scenes import LENS

COUNT = 60
PANNING = ShakyCamera(LENS, lambda times: tremor(times) + np.outer(times, [0, 0, 7]), readout=0.016)
TILTED = ShakyCamera(LENS, lambda times: tremor(times) + np.array([7, 8, 10]), readout=0.016)


@cache
def frames(camera, count=COUNT):
    return list(camera.frames(count))


def corrected(clip, **settings):
    """The report, and a mesh for each frame."""
    warp = clip.with_suffix(".npy")
    options = {"lens": LENS, "people": "off", "preset": "ultrafast", "overwrite": True} | settings
    report = correct(clip, clip.with_name("out.mp4"), save_warp=warp, **options)
    meshes = np.load(warp)
    return report, np.broadcast_to(meshes, (report.frames, *meshes.shape[1:]))


def shake_left(camera, meshes, start=0):
    return camera.shake(meshes, start) / camera.shake(np.broadcast_to(meshes[0], meshes.shape), start)


def kept(meshes):
    return np.array([share_kept(mesh, LENS) for mesh in meshes])


def is_sound(meshes):
    """A border that left the frame would be clipped, and so squash its cells."""
    areas = np.array([corner_areas(mesh) for mesh in meshes[:: max(1, len(meshes) // 20)]])
    sides = [turned for each in (areas, areas.swapaxes(2, 3)) for turned in (each, each[..., ::-1])]
    return all((side[..., 0] > 0.6 * side[..., 1]).all() for side in sides)
