"""The virtual camera for footage that has been observed to its end."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

import numpy as np
from scipy.spatial.transform import Rotation

from streamcorrect.analysis.motion.measured import CameraMotion, ShotMotion
from streamcorrect.analysis.records import Observation
from streamcorrect.arrays import Array, Rays
from streamcorrect.plan.camera.gaze import gaze_path, gaze_rotation
from streamcorrect.plan.camera.level import world_downs
from streamcorrect.plan.camera.outline import Outline
from streamcorrect.plan.camera.path import Shot, plan_path
from streamcorrect.plan.camera.planned import CameraPath, CameraPlan, ShotCamera, nearest
from streamcorrect.plan.camera.subject import Subject
from streamcorrect.plan.compose import Composer, Geometry
from streamcorrect.settings import Settings

GeometryAt = Callable[[float], Geometry]

_UNSEEN = 5e-5  # radians, or shares of the view
_NOT_LEVELLED = "Not levelled where neither gravity, upright lines nor a horizon showed which way is down"
_NOBODY = "Found nobody to follow"


def plan_camera(
    motion: CameraMotion,
    observations: Sequence[Observation],
    geometry_at: GeometryAt,
    composer: Composer,
    settings: Settings,
) -> CameraPlan:
    """`observations` are in time order, and `geometry_at` gives what a camera at rest would show."""
    cuts = [bisect_left(observations, shot.start, key=lambda seen: seen.time) for shot in motion.shots[1:]]
    shots = tuple(
        _planned(shot, observations[first:end], geometry_at, composer, settings)
        for shot, (first, end) in zip(motion.shots, pairwise([0, *cuts, len(observations)]), strict=True)
    )
    notes = [*(motion.notes if settings.tracks_camera else ()), *(note for shot in shots for note in shot.held_back)]
    if settings.follows and not any("followed" in shot.done for shot in shots):
        notes.append(_NOBODY)
    return CameraPlan(shots, tuple(dict.fromkeys(notes)))


def _planned(
    motion: ShotMotion,
    observations: Sequence[Observation],
    geometry_at: GeometryAt,
    composer: Composer,
    settings: Settings,
) -> ShotCamera:
    layout, outline, times = composer.layout, Outline(composer), motion.times
    heading, turns = layout.heading, motion.rotations.astype(float) * settings.tracks_camera
    poses = Rotation.from_matrix(list(accumulate(Rotation.from_rotvec(turns).as_matrix(), np.matmul)))
    downs = _downs(motion, observations, poses) if settings.levels else None
    held_back = (_NOT_LEVELLED,) if settings.levels and downs is None else ()
    subject = Subject(layout)
    seen = observations if settings.follows else ()
    found = (subject.sighting(each, layout.upright(geometry_at(each.time).lens)) for each in seen)
    sightings = [sighting for sighting in found if sighting]
    stages = {"stabilised": settings.stabilises and turns.any(), "levelled": downs is not None, "followed": sightings}
    if not (done := tuple(name for name, is_done in stages.items() if is_done)):
        return ShotCamera(motion.start, held_back=held_back)
    wobble = (motion.readout_direction, motion.shutter, motion.residuals) if settings.stabilises else ()

    def path_of(rotations: Rotation, crops: Array) -> CameraPath:
        return CameraPath(times, (rotations.as_rotvec() @ heading.T).astype(np.float32), crops, *wobble)

    def room(rotations: Rotation, crops: Array) -> tuple[Array, Array]:
        path = path_of(rotations, crops)
        found = [outline.room(geometry_at(time), path.pose(index), heading) for index, time in enumerate(times)]
        return np.array([each[0] for each in found]), np.array([each[1] for each in found])

    gazes = gaze_rotation(gaze_path(times, sightings))
    shot = Shot(times, poses * Rotation.from_matrix(heading), gazes, downs, room)
    path = path_of(*plan_path(shot, settings, outline.can_crop))
    path.crops[:] = [outline.fitted(geometry_at(time), path.pose(index)).crop for index, time in enumerate(times)]
    is_fixed = not turns.any() and max(np.ptp(path.rotations, axis=0).max(), np.ptp(path.crops)) < _UNSEEN
    return ShotCamera(
        motion.start,
        None if is_fixed else path,
        path.pose(0) if is_fixed else None,
        done,
        ("pictures", "gyro") if motion.gyro else ("pictures",),
        held_back,
        float(1 - (1 - path.crops.max()) ** 2),
    )


def _downs(motion: ShotMotion, observations: Sequence[Observation], poses: Rotation) -> Rays | None:
    by_eye = motion.gravity is None
    sightings = np.zeros((len(motion.times), 3)) if motion.gravity is None else motion.gravity.astype(float)
    for observation in observations if by_eye else ():
        if observation.down and observation.down.lines is not None:
            sightings[nearest(motion.times, observation.time)] = observation.down.lines
    if not sightings.any():
        return None
    moving = np.cumsum(np.diff(motion.times, prepend=motion.times[0]) * motion.rotations.any(axis=1))
    return world_downs(moving, poses.apply(sightings), by_eye)
