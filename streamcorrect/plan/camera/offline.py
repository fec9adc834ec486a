"""The virtual camera for footage that has been observed to its end."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import inf

import numpy as np
from scipy.spatial.transform import Rotation

from streamcorrect.analysis.motion.record import Motion
from streamcorrect.analysis.records import Cut, Record
from streamcorrect.arrays import Array, Rays
from streamcorrect.lens.model import Lens
from streamcorrect.plan.camera.gaze import gaze_path, gaze_rotation
from streamcorrect.plan.camera.level import world_downs
from streamcorrect.plan.camera.motion import CameraMotion, Logged
from streamcorrect.plan.camera.outline import Outline
from streamcorrect.plan.camera.path import Shot, plan_path
from streamcorrect.plan.camera.readout import Readout
from streamcorrect.plan.camera.subject import Sighting, Subject
from streamcorrect.plan.compose import Composer, Geometry
from streamcorrect.plan.pose import Pose
from streamcorrect.settings import Settings

GeometryAt = Callable[[float], Geometry]
PoseAt = Callable[[float], Pose | None]

_UNSEEN = 5e-5  # radians, or shares of the view
_NOT_LEVELLED = "Not levelled where neither gravity, upright lines nor a horizon showed which way is down"
_NOBODY = "Found nobody to follow"


@dataclass
class _Records:
    start: float
    subject: Subject
    motions: list[Motion] = field(default_factory=list)
    downs: list[tuple[float, Rays]] = field(default_factory=list)
    sightings: list[Sighting] = field(default_factory=list)


class OfflineCamera:
    """Add every record, `plan` once, and then ask for poses. `lens_at` gives the upright lens."""

    def __init__(self, composer: Composer, settings: Settings, lens_at: Callable[[float], Lens]) -> None:
        self._layout, self._settings, self._lens_at = composer.layout, settings, lens_at
        self._outline = Outline(composer)
        self._shots = [_Records(-inf, Subject(self._layout))]
        self._plans: list[PoseAt] = []
        self.notes: list[str] = []

    def add(self, record: Record) -> None:
        shot = self._shots[-1]
        if isinstance(record, Cut):
            self._shots.append(_Records(record.time, Subject(self._layout)))
        elif isinstance(record, Motion):
            shot.motions.append(record)
        else:
            if record.down is not None:
                shot.downs.append((record.time, record.down))
            if self._settings.follow and (sighting := shot.subject.sighting(record, self._lens_at(record.time))):
                shot.sightings.append(sighting)

    def plan(self, geometry_at: GeometryAt, logs: Sequence[Logged] = ()) -> None:
        """`geometry_at` gives what a camera at rest would show."""
        self._plans = [self._planned(shot, geometry_at, logs) for shot in self._shots]
        if self._settings.follow and not any(shot.sightings for shot in self._shots):
            self.notes.append(_NOBODY)
        self.notes = list(dict.fromkeys(self.notes))

    def pose(self, time: float) -> Pose | None:
        return self._plans[bisect_right(self._shots, time, key=lambda shot: shot.start) - 1](time)

    def _planned(self, records: _Records, geometry_at: GeometryAt, logs: Sequence[Logged]) -> PoseAt:
        settings, heading = self._settings, self._layout.heading
        is_stabilised = settings.stabilise != "off"
        orientation = self._layout.footage.orientation
        motion = CameraMotion(records.motions, self._lens_at, orientation, Readout.given(settings, orientation), logs)
        times, poses = motion.times, motion.poses()
        self.notes += motion.notes
        downs = self._downs(records, motion, poses) if settings.horizon else None
        if not (is_stabilised and motion.turns.any()) and downs is None and not records.sightings:
            return lambda time: None

        def pose(index: int, turn: Array, crop: float) -> Pose:
            corrections = (motion.shutter(index), motion.residual(index)) if is_stabilised else (None, None)
            return Pose(heading @ turn @ heading.T, crop, *corrections)

        def room(rotations: Rotation, crops: Array) -> tuple[Array, Array]:
            frames = enumerate(zip(times, rotations.as_matrix(), crops, strict=True))
            found = [self._outline.room(geometry_at(time), pose(i, *rest), heading) for i, (time, *rest) in frames]
            return np.array([each[0] for each in found]), np.array([each[1] for each in found])

        gazes = gaze_rotation(gaze_path(times, records.sightings))
        shot = Shot(times, poses * Rotation.from_matrix(heading), gazes, downs, room)
        rotations, crops = plan_path(shot, settings, self._outline.can_crop)
        turns = rotations.as_matrix()

        def pose_at(time: float) -> Pose:
            index = _nearest(times, time)
            return self._outline.fitted(geometry_at(time), pose(index, turns[index], float(crops[index])))

        if motion.turns.any() or max(np.ptp(turns, axis=0).max(), np.ptp(crops)) > _UNSEEN:
            return pose_at
        fixed = pose_at(times[0])  # one pose gives one mesh, which costs nothing more
        return lambda time: fixed

    def _downs(self, records: _Records, motion: CameraMotion, poses: Rotation) -> Rays | None:
        sightings, by_eye = motion.downs.copy(), not motion.downs.any()
        for time, down in records.downs if by_eye else ():
            sightings[_nearest(motion.times, time)] = down
        if not sightings.any():
            self.notes.append(_NOT_LEVELLED)
            return None
        moving = np.cumsum(np.diff(motion.times, prepend=motion.times[0]) * motion.turns.any(axis=1))
        return world_downs(moving, poses.apply(sightings), by_eye)


def _nearest(times: Array, time: float) -> int:
    after = min(int(np.searchsorted(times, time)), len(times) - 1)
    return after - 1 if after and time - times[after - 1] < times[after] - time else after
