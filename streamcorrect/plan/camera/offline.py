"""The virtual camera for footage that has been observed to its end."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation

from streamcorrect.analysis.motion.measured import CameraMotion, ShotMotion
from streamcorrect.analysis.records import Observation
from streamcorrect.arrays import Array
from streamcorrect.plan.camera.checks import Checked, checked
from streamcorrect.plan.camera.curves import envelope
from streamcorrect.plan.camera.down import fuse_downs
from streamcorrect.plan.camera.gaze import gaze_path
from streamcorrect.plan.camera.goal import Goal
from streamcorrect.plan.camera.level import NOT_LEVELLED, Level, plan_level
from streamcorrect.plan.camera.outline import MOST_CROP, crop_of
from streamcorrect.plan.camera.path import plan_path
from streamcorrect.plan.camera.planned import CameraPath, CameraPlan, ShotCamera
from streamcorrect.plan.camera.reach import Reach
from streamcorrect.plan.camera.rig import GeometryAt, Rig
from streamcorrect.plan.camera.subject import sightings_of
from streamcorrect.plan.camera.wobble import plan_wobble, zoom_of
from streamcorrect.plan.compose import Composer
from streamcorrect.settings import Settings

_UNSEEN = 2e-4  # radians, or shares of the view
_RECROPPING = 5.0  # seconds
_FOR_LEVEL = {False: 0.97, True: 0.8}  # the share of the crop that it may take alone, and beside the stabiliser
_UNSURE, _NOTICED = 0.5, 0.1  # a confidence, and the share of a shot's frames that may be below it without a note
_NOBODY = "Found nobody to follow"
_UNSURE_MOTION = "Stabilised less where the pictures did not show surely how the camera moved"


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


@dataclass
class _Report:
    done: list[str] = field(default_factory=list)
    evidence: list[str] = field(default_factory=list)
    held_back: list[str] = field(default_factory=list)


def _planned(
    motion: ShotMotion,
    observations: Sequence[Observation],
    geometry_at: GeometryAt,
    composer: Composer,
    settings: Settings,
) -> ShotCamera:
    if not settings.tracks_camera:  # so that the plan is the same whether or not the motion was measured
        motion = replace(CameraMotion.at_rest(motion.times).shots[0], start=motion.start)
    layout, count, report = composer.layout, len(motion.times), _Report()
    lens = layout.upright(geometry_at(float(motion.times[0])).lens)
    gazes = sights = np.broadcast_to(np.eye(3), (count, 3, 3))
    if settings.follows:
        sightings, report.held_back = sightings_of(observations, motion.times, layout, geometry_at, settings)
        if sightings:
            reach = Reach.of(layout, lens)
            gazes = reach.matrices(gaze_path(motion.times, motion.steps, sightings))
            sights = sights if reach.slides else gazes
            report.done.append("followed")
    rig = Rig.of(motion, gazes, composer, geometry_at)
    bare = _crops_for_gaze(rig) if report.done else np.zeros(count)
    most_crop = 0 if layout.shows_blank else crop_of(settings.max_crop)
    limits = np.minimum(1 - (1 - bare) * (1 - most_crop), MOST_CROP)

    if is_stabilised := settings.stabilises and bool(motion.rotations.any()):
        wobble = plan_wobble(motion, lens, rig.period, settings.smoothness, 1 if layout.shows_blank else most_crop)
        rig = replace(rig, wobble=wobble)
        limits = np.maximum(limits - envelope(zoom_of(wobble, lens, count).clip(0), _RECROPPING / rig.period), bare)
        report.done.append("stabilised")
        report.evidence.append("pictures")
        if np.count_nonzero(motion.confidence[1:] < _UNSURE) > _NOTICED * count:
            report.held_back.append(_UNSURE_MOTION)
    level = None
    if settings.levels:
        most_roll = rig.outlines[0].most_roll(_FOR_LEVEL[is_stabilised] * most_crop, layout.heading)
        level = _level(motion, observations, rig, sights, most_roll, layout.aim[2] if layout.aim else 0, report)
    if not report.done:
        return ShotCamera(motion.start, held_back=tuple(report.held_back))

    result = Checked(rig, Rotation.identity(count), bare)
    if is_stabilised or level:
        result = _steadied(rig, level, limits, settings)
        report.evidence += [] if motion.by_gyro is None else ["gyro"]
    matrices, crops = result.rig.matrices(result.turns).astype(np.float32), result.crops
    path = CameraPath(motion.times, matrices, crops, result.rig.wobble)
    is_fixed = not motion.rotations.any() and max(np.ptp(matrices, axis=0).max(), np.ptp(crops)) < _UNSEEN
    return ShotCamera(
        motion.start,
        None if is_fixed else path,
        path.pose(int(crops.argmax())) if is_fixed else None,
        tuple(report.done),
        tuple(report.evidence),
        (*report.held_back, *result.held_back),
        float(1 - (((1 - crops) / (1 - bare)) ** 2).min()),
    )


def _level(
    motion: ShotMotion,
    observations: Sequence[Observation],
    rig: Rig,
    sights: Array,
    most_roll: float,
    aimed_roll: float,
    report: _Report,
) -> Level | None:
    if not (downs := fuse_downs(motion, observations, rig.real * Rotation.from_matrix(rig.heading.T))):
        report.held_back.append(NOT_LEVELLED)
        return None
    level, notes = plan_level(downs, rig.real, sights, rig.period, most_roll, aimed_roll)
    report.held_back += notes
    if level:
        report.done.append("levelled")
        report.evidence += downs.evidence
    return level


def _steadied(rig: Rig, level: Level | None, limits: Array, settings: Settings) -> Checked:
    if level and not rig.rotations.any():  # a fixed camera's view is only turned, and keeps one crop
        turns, crops = level.turns, np.zeros(len(limits))
        for _ in range(3):
            crops = np.minimum((crops + rig.shortfall(turns, crops)).max().clip(0), limits)
        return checked(rig, turns, crops, limits, level)
    return checked(rig, *plan_path(Goal(rig, level, limits, settings)), limits, level)


def _crops_for_gaze(rig: Rig) -> Array:
    crops, unturned = np.zeros(len(rig.times)), Rotation.identity(len(rig.times))
    for _ in range(3):
        crops = (crops + rig.shortfall(unturned, crops)).clip(0, MOST_CROP)
    return envelope(crops, _RECROPPING / rig.period)
