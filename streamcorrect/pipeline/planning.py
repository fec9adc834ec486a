"""An analysis and settings become a plan. Each setting reads only the parts that it needs, so the plan is the same
whatever else was measured."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from heapq import merge
from itertools import pairwise

import numpy as np

from streamcorrect.analysis.motion.measured import CameraMotion
from streamcorrect.analysis.packing import Unpacked
from streamcorrect.analysis.records import Observation
from streamcorrect.arrays import Mask, Units
from streamcorrect.errors import SettingsError
from streamcorrect.geometry.mesh import sample
from streamcorrect.lens.footage import ROUNDING
from streamcorrect.pipeline.analysis import Analysis, FramePass, KeyframePass
from streamcorrect.pipeline.needs import Needs
from streamcorrect.plan.camera.planned import CameraPlan, ShotCamera
from streamcorrect.plan.offline import OfflineViews, distinct_times, plan_views
from streamcorrect.plan.planned import Plan
from streamcorrect.plan.planner import Planner
from streamcorrect.plan.shots import Shot
from streamcorrect.settings import Settings

_LINE_SAMPLES = 9


def plan(planner: Planner, analysis: Analysis) -> Plan:
    """The `planner` holds the settings, and is for the analysis's footage and lens."""
    settings, sparse, dense = planner.settings, analysis.keyframe_pass, analysis.frame_pass
    if not (needs := Needs.of(settings, planner.lens)) <= analysis.parts:
        raise SettingsError("this analysis lacks a part that these settings need; streamcorrect analyse has them all")
    sparse = sparse if sparse and (needs.people or needs.lines) else KeyframePass(())
    shown = (replace(seen, camera_speed=settings.shown_speed(seen.camera_speed)) for seen in _observed(sparse, needs))
    views = plan_views(planner, sparse.cuts, shown)
    camera = _camera(dense, needs, views, planner) if dense and needs.camera else None

    start, end = analysis.span
    later = [shot.start for shot in views.shots]
    later += dense.cuts if dense and camera else ()
    starts = distinct_times([start, *(time for time in later if start < time < end)])
    shots = tuple(
        _shot(*times, views, camera, settings) for times in pairwise([*starts, end if end > start else np.inf])
    )
    return Plan(settings, planner.composer, views, camera, shots, camera.notes if camera else ())


def _observed(sparse: KeyframePass, needs: Needs) -> Iterable[Observation]:
    people, lines = Unpacked(sparse.people or ()), Unpacked(sparse.lines or ())
    if needs.people and needs.lines:
        return _with_lines(people, iter(lines))
    return people if needs.people else lines


def _with_lines(people: Iterable[Observation], whole_frame: Iterator[Observation]) -> Iterator[Observation]:
    """Each observation of people, with the lines of its whole frame that do not lie on them."""
    for seen in people:
        lines = next((other.lines for other in whole_frame if other.time >= seen.time), None)
        yield replace(seen, lines=lines if lines is None or seen.people is None else _off_people(lines, seen.people))


def _off_people(lines: Units, people: Mask) -> Units:
    along = np.linspace(lines[:, 0], lines[:, 1], _LINE_SAMPLES)
    return lines[sample(people[..., None], along)[..., 0].mean(axis=0) < 0.5] if len(lines) else lines


def _camera(dense: FramePass, needs: Needs, views: OfflineViews, planner: Planner) -> CameraPlan:
    from streamcorrect.plan.camera.offline import plan_camera  # SciPy is slow to import

    motion = dense.motion
    if dense.is_tracked and not needs.motion:
        motion = CameraMotion.at_rest(np.concatenate([shot.times for shot in motion.shots]), dense.cuts)
    series = [(dense.subjects or ()) if needs.subjects else (), (dense.downs or ()) if needs.downs else ()]
    observations = Unpacked(list(merge(*series, key=lambda seen: seen.time)))
    camera = plan_camera(motion, observations, views.geometry, planner.composer, planner.settings)

    def is_graphics(time: float) -> bool:
        return views.lens.at(time).is_graphics or any(abs(time - start) < ROUNDING for start in dense.graphics)

    shots = zip(camera.shots, motion.shots, strict=True)
    return replace(camera, shots=tuple(ShotCamera(s.start) if is_graphics(seen.times[0]) else s for s, seen in shots))


def _shot(start: float, end: float, views: OfflineViews, camera: CameraPlan | None, settings: Settings) -> Shot:
    fits = [fit for zoom in views.shot_at(start).fits for fit in zoom]
    cameras = [shot for shot in camera.shots if shot.start <= start + ROUNDING] or camera.shots[:1] if camera else []
    own = cameras[-1] if cameras else ShotCamera(start)
    return Shot.of(start, end, views.lens.at(start), settings.strength, fits, own)
