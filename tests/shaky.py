"""Small shaky clips with their truth."""

from dataclasses import replace
from functools import cache

import numpy as np

from streamcorrect import Settings, correct
from streamcorrect.analysis.motion.meter import MotionMeter
from streamcorrect.analysis.motion.record import Motion
from streamcorrect.analysis.records import Observation
from streamcorrect.analysis.vertical import Down
from streamcorrect.geometry.mesh import corner_areas, unit_grid
from streamcorrect.lens.footage import Footage
from streamcorrect.plan.camera.causal import CausalCamera
from streamcorrect.plan.camera.offline import plan_camera
from streamcorrect.plan.compose import Composer, Geometry, share_kept
from streamcorrect.plan.layout import Layout
from streamcorrect.sample.shaky import RATE, ShakyCamera, tremor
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


def composing(lens=LENS, footage=None, **settings):
    """The settings, their composer, and the plain view of a camera at rest."""
    settings = Settings.of(**{"people": "off"} | settings)
    layout = Layout.of(lens, footage or Footage(lens.size), settings)
    geometry = Geometry(layout.plain_view(layout.upright(lens)).rays(unit_grid(layout.nodes)), lens)
    return settings, Composer(layout, settings.strength), geometry


def rotations_of(poses):
    """From each frame's camera to that of the frame before."""
    return (poses[np.r_[0, : len(poses) - 1]].inv() * poses).as_rotvec()


def measured(times, rotations, cuts=(), logs=()):
    """The motion of frames that were tracked to have these rotations. `cuts` are frame numbers."""
    meter = MotionMeter(Footage(LENS.size), lambda time: LENS, logs=logs)
    for index, (time, rotation) in enumerate(zip(times, rotations, strict=True)):
        meter.add(Motion(time, rotation), index in cuts)
    return meter.result()


def planned(motion, observations=(), **settings):
    """The camera's plan, and a mesh for each frame."""
    settings, composer, geometry = composing(**settings)
    plan = plan_camera(motion, observations, lambda time: geometry, composer, settings)
    times = np.concatenate([shot.times for shot in motion.shots])
    return plan, np.array([composer.mesh(replace(geometry, pose=plan.pose(time))) for time in times])


def eased(times, start, end):
    share = np.clip((times - start) / (end - start), 0, 1)
    return share * share * (3 - 2 * share)


def steadied(angles, count, cuts=(), **settings):
    """A camera with these angles, and its meshes from perfect measurements."""
    camera, times = ShakyCamera(LENS, angles), np.arange(count) / RATE
    poses = camera.poses(times)
    downs = zip(times[::RATE], poses[::RATE].inv().apply([0, 1, 0]), strict=True)
    observations = [Observation(time, 0, down=Down(down)) for time, down in downs]
    motion = measured(times, rotations_of(poses), cuts)
    return camera, planned(motion, observations, **{"stabilise": "smooth"} | settings)[1]


def causal_meshes(camera, count, changes=None, **settings):
    """The same for frames as they come. `changes` are further settings, by frame."""
    chosen, composer, geometry = composing(**settings)
    virtual, poses, meshes = (
        CausalCamera(composer, chosen, lambda time: LENS),
        camera.poses(np.arange(count) / RATE),
        [],
    )
    for index, rotation in enumerate(rotations_of(poses)):
        if index in (changes or ()):
            chosen, composer, geometry = composing(**settings | changes[index])
            virtual.change(composer, chosen)
        virtual.add(Motion(time := index / RATE, rotation))
        if index % 10 == 0:
            virtual.add(Observation(time, 0, down=Down(poses[index].inv().apply([0, 1, 0]))))
        meshes.append(composer.mesh(replace(geometry, pose=virtual.pose(time, geometry))))
    return np.array(meshes)


def yaws(camera, meshes):
    x, _, z = camera.world_rays(meshes)[:, 4, 4].T
    return np.degrees(np.arctan2(x, z))


def shake_left(camera, meshes, start=0):
    return camera.shake(meshes, start) / camera.shake(np.broadcast_to(meshes[0], meshes.shape), start)


def kept(meshes):
    return np.array([share_kept(mesh, LENS) for mesh in meshes])


def is_sound(meshes):
    """A border that left the frame would be clipped, and so squash its cells."""
    areas = np.array([corner_areas(mesh) for mesh in meshes[:: max(1, len(meshes) // 20)]])
    sides = [turned for each in (areas, areas.swapaxes(2, 3)) for turned in (each, each[..., ::-1])]
    return all((side[..., 0] > 0.6 * side[..., 1]).all() for side in sides)
