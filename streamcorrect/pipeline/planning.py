"""Makes a plan from an analysis and settings. Each setting reads only the parts that it needs, so the plan is the same
whatever else was measured."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from heapq import merge
from itertools import pairwise
from math import inf
from weakref import WeakKeyDictionary

import numpy as np

from streamcorrect.analysis.motion.measured import CameraMotion
from streamcorrect.analysis.packing import Unpacked
from streamcorrect.analysis.records import Observation
from streamcorrect.arrays import Mask, Units
from streamcorrect.errors import SettingsError
from streamcorrect.geometry.mesh import sample
from streamcorrect.lens.footage import ROUNDING, last_begun
from streamcorrect.pipeline.analysis import Analysis, FramePass, KeyframePass
from streamcorrect.pipeline.edits import keyed_views, lens_of_range, naming, with_ranges
from streamcorrect.pipeline.needs import Needs
from streamcorrect.plan.camera.planned import CameraPlan, ShotCamera
from streamcorrect.plan.keys import KeyedViews
from streamcorrect.plan.offline import OfflineViews, distinct_times, plan_views
from streamcorrect.plan.planned import Plan
from streamcorrect.plan.planner import Planner
from streamcorrect.plan.ranges import Window
from streamcorrect.plan.shots import Shot

Views = OfflineViews | KeyedViews

_LINE_SAMPLES = 9
# Fitting views is most of a plan's cost, so they are kept for the next plan, in which most settings are the same.
_recent_views: WeakKeyDictionary[Analysis, dict[object, OfflineViews]] = WeakKeyDictionary()
_MOST_REMEMBERED = 16
_CAMERA_PATH_SETTINGS = {"smoothness", "horizon", "max_crop", "follow_at"}  # these do not change the fitted views


def plan(planner: Planner, analysis: Analysis, clip: tuple[float, float] | None = None) -> Plan:
    """Plan a recording with the planner's settings. `clip` is the start and end of one clip within the recording; the
    times of ranges and keys count from that start."""
    settings, clip = planner.settings, clip or (0, analysis.duration or inf)
    if not Needs.of(settings, planner.lens) <= analysis.parts:
        raise SettingsError("this analysis lacks a part that these settings need; streamcorrect analyse has them all")
    outside, *within = settings.at_any_time
    whole = _plan_of(planner.with_settings(outside) if within else planner, analysis, clip[0], (-inf, inf))
    cuts, ranges = analysis.frame_pass.cuts if analysis.frame_pass else (), []
    for number, (span, own) in enumerate(zip(settings.range, within, strict=True), 1):
        window = Window.of(clip[0] + span.start, clip[0] + span.until, cuts, clip)
        with naming(f"range {number}"):
            lens = lens_of_range(own, analysis.footage) if own.lens != settings.lens else None
            ranges.append((window, _plan_of(planner.with_settings(own, lens), analysis, clip[0], window.span)))
    late = [number for number, span in enumerate(settings.range, 1) if clip[0] + span.start >= clip[1]]
    notes = (*whole.notes, *(f"Range {number} starts after the clip has ended" for number in late))
    return with_ranges(replace(whole, settings=settings, notes=notes), ranges) if ranges else whole


def _plan_of(planner: Planner, analysis: Analysis, origin: float, span: tuple[float, float]) -> Plan:
    """Plan the shots that reach into a span of time, for settings that have no ranges."""
    settings, dense, needs = planner.settings, analysis.frame_pass, Needs.of(planner.settings, planner.lens)
    sparse = (analysis.keyframe_pass if needs.people or needs.lines else None) or KeyframePass(())

    def views_of(planner: Planner, span: tuple[float, float]) -> OfflineViews:
        chosen = planner.settings.model_dump_json(exclude=_CAMERA_PATH_SETTINGS), needs
        key, remembered = (chosen, planner.lens, planner.layout.size, span), _recent_views.setdefault(analysis, {})
        if not (views := remembered.pop(key, None)):
            observed = _observed(sparse, needs)
            shown = (replace(seen, camera_speed=settings.shown_speed(seen.camera_speed)) for seen in observed)
            views = plan_views(planner, sparse.cuts, shown, span)
        remembered[key] = views
        for oldest in list(remembered)[:-_MOST_REMEMBERED]:
            remembered.pop(oldest, None)
        return views

    moving = _moving_shots(dense, needs, span) if dense and needs.camera else None
    if moving:  # the camera's path is planned through whole shots
        span = (min(span[0], moving.shots[0].times[0]), max(span[1], moving.shots[-1].times[-1]))
    views: Views
    if settings.key:
        views, planner = keyed_views(planner, origin, views_of)
    else:
        views = views_of(planner, span)
    camera = _camera(moving, dense, needs, views, planner, origin) if moving and dense else None

    start, end = analysis.span
    later = [*sparse.cuts, *(shot.start for shot in planner.lens.shots), *(dense.cuts if dense and camera else ())]
    starts = distinct_times([start, *(time for time in later if start < time < end)])
    shots = (_shot(*times, views, camera, planner) for times in pairwise([*starts, end if end > start else inf]))
    return Plan(settings, planner.composer, planner.lens, views, camera, tuple(shots), camera.notes if camera else ())


def _observed(sparse: KeyframePass, needs: Needs) -> Iterable[Observation]:
    people, lines = Unpacked(sparse.people or ()), Unpacked(sparse.lines or ())
    if needs.people and needs.lines:
        return _with_lines(people, lines)
    return people if needs.people else lines


def _with_lines(people: Iterable[Observation], whole_frame: Sequence[Observation]) -> Iterator[Observation]:
    """Yield each observation of people with the whole frame's lines, less those that lie on people."""
    for seen in people:
        index = bisect_left(whole_frame, seen.time - ROUNDING, key=lambda other: other.time)
        is_between = index == len(whole_frame) or whole_frame[index].time > seen.time + ROUNDING
        lines = None if is_between else whole_frame[index].lines
        yield replace(seen, lines=lines if lines is None or seen.people is None else _off_people(lines, seen.people))


def _off_people(lines: Units, people: Mask) -> Units:
    along = np.linspace(lines[:, 0], lines[:, 1], _LINE_SAMPLES)
    return lines[sample(people[..., None], along)[..., 0].mean(axis=0) < 0.5] if len(lines) else lines


def _moving_shots(dense: FramePass, needs: Needs, span: tuple[float, float]) -> CameraMotion | None:
    motion = dense.motion
    if dense.is_tracked and not needs.motion:
        motion = CameraMotion.at_rest(np.concatenate([shot.times for shot in motion.shots]), dense.cuts)
    shots = tuple(shot for shot in motion.shots if shot.times[-1] >= span[0] and shot.times[0] <= span[1])
    return replace(motion, shots=shots) if shots else None


def _camera(
    motion: CameraMotion, dense: FramePass, needs: Needs, views: Views, planner: Planner, origin: float
) -> CameraPlan:
    from streamcorrect.plan.camera.offline import plan_camera  # SciPy is slow to import

    first, last = motion.shots[0].times[0] - ROUNDING, motion.shots[-1].times[-1] + ROUNDING
    series = [(dense.subjects or ()) if needs.subjects else (), (dense.downs or ()) if needs.downs else ()]
    observations = [seen for seen in merge(*series, key=lambda seen: seen.time) if first <= seen.time <= last]
    settings = planner.settings
    if click := settings.follow_at:  # whose time is the clip's own
        settings = settings.model_copy(update={"follow_at": (origin + click[0], *click[1:])})
    camera = plan_camera(motion, Unpacked(observations), views.geometry, planner.composer, settings)

    def is_graphics(time: float) -> bool:
        return planner.lens.at(time).is_graphics or any(abs(time - start) < ROUNDING for start in dense.graphics)

    shots = zip(camera.shots, motion.shots, strict=True)
    return replace(camera, shots=tuple(ShotCamera(s.start) if is_graphics(seen.times[0]) else s for s, seen in shots))


def _shot(start: float, end: float, views: Views, camera: CameraPlan | None, planner: Planner) -> Shot:
    fits = [fit for zoom in views.shot_at(start).fits for fit in zoom]
    own = last_begun(camera.shots, start) if camera else ShotCamera(start)
    return Shot.of(start, end, planner.lens.at(start), planner.settings.strength, fits, own)
