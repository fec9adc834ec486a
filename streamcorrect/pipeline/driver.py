"""Observe, plan, compose, resample. Files, exports, live streams, the web page and `Corrector` all run on this."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from streamcorrect.analysis import people
from streamcorrect.analysis.motion.measured import CameraMotion
from streamcorrect.analysis.motion.record import Motion
from streamcorrect.analysis.motion.tracker import Tracker
from streamcorrect.analysis.observer import COARSE_LINES, FINE_LINES, Observer
from streamcorrect.analysis.records import Cut, Observation, Record
from streamcorrect.analysis.survey import Observe, Track, survey, survey_every_frame
from streamcorrect.arrays import Mesh, Size
from streamcorrect.errors import LensError, SettingsError
from streamcorrect.geometry.mesh import unit_grid
from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.lens.model import Lens
from streamcorrect.media.decode.spans import Span, TimedPicture
from streamcorrect.media.frames import Frame, SourceFrame
from streamcorrect.media.picture import Picture
from streamcorrect.networks.student import Student
from streamcorrect.pipeline.devices import Device, device_for
from streamcorrect.plan.compose import Composer, Geometry
from streamcorrect.plan.fit import Fitter, StillPlan, restorer
from streamcorrect.plan.layout import Layout
from streamcorrect.plan.planner import Planner
from streamcorrect.plan.summary import Summary
from streamcorrect.settings import Settings
from streamcorrect.settings.people import MOST_LOOKS

if TYPE_CHECKING:  # they need SciPy, which is slow to import
    from streamcorrect.analysis.motion.shot import Logged
    from streamcorrect.plan.camera.causal import CausalCamera

_FOLLOWING = 0.25  # seconds between looks at someone who is followed
_NO_MOTION = "A photo has no motion, so --stabilise and --gyro do nothing to it"


class Plan(NamedTuple):
    """Of footage that has been seen to its end."""

    geometry: Callable[[float], Geometry]
    notes: Sequence[str] = ()


class Driver:
    """For one kind of footage, one choice of lens and one set of settings. It keeps nothing of the frames.

    The output's sides are multiples of `size_step`. The student may use so many `threads`.
    """

    def __init__(
        self,
        footage: Footage,
        lens: LensChoice,
        settings: Settings,
        size_step: Size = (1, 1),
        threads: int = 1,
        device: Device | None = None,
    ) -> None:
        self.footage, self.lens, self.device = (
            footage,
            fitted_lens(lens, footage),
            device or device_for(settings.device),
        )
        self.settings = settings = Settings.of(settings, people="off", frame="crop") if lens.reshaped else settings
        self.layout = Layout.of(self.lens.lens, footage, settings, size_step)

        self._composer = Composer(self.layout, settings.strength)
        #: For the user, of what was last planned.
        self.notes: Sequence[str] = ()

        # Someone who is followed is near the middle of a perspective view, and has their shape already.
        restores = settings.people != "off" and lens.restores_people and settings.strength > 0 and not settings.follow
        with_people = restores or settings.follow
        finding = Settings.of(settings, people="student") if settings.people == "off" else settings
        self._with_lines = settings.frame == "rectangle" and settings.strength > 0
        needs_student = with_people and (finding.people == "student" or people.uses_student(finding))
        self._student = Student(settings.weights, threads) if needs_student else None
        self.fitter = Fitter(self.layout, settings, restorer(settings, self._student) if restores else None)
        self._find_people: people.PeopleFinder | None = None
        self._looks = settings.looks
        if self._student and people.uses_student(finding):
            on_device = self.device.people_finder(self._student, footage)
            self._find_people = on_device or people.student_finder(self._student, footage)
            self._looks = self._looks or (MOST_LOOKS if on_device else None)
        elif with_people:
            self._find_people = people.detector_finder(settings, footage)

    @property
    def looks_at_frames(self) -> bool:
        """Otherwise the geometry follows from the lens alone."""
        return bool(self._find_people) or self._with_lines or self.settings.moves_view

    @cached_property
    def angles(self) -> dict[str, tuple[float, ...]]:
        """For aiming by hand: the tangents of half the view, and the degrees that the lens sees, across and down."""
        lens = self.layout.upright(self.lens.lens)
        return {"reach": self.layout.plain_view(lens).reach, "seen": lens.field_of_view()[:2]}

    def interval(self, usual: float) -> float:
        """Seconds between looks."""
        usual = min(usual, _FOLLOWING) if self.settings.follow else usual
        return 1 / self._looks if self._looks else usual

    def observer(self, line_pixels: int = COARSE_LINES) -> Observe:
        settings = self.settings
        line_pixels = FINE_LINES if settings.horizon else 0 if settings.follow else line_pixels
        student = None if settings.follow else self._student
        observer = Observer(self.footage, self._find_people, line_pixels, self._with_lines, student, settings.horizon)

        def observe(picture: Picture, time: float, begins_shot: bool) -> Observation:
            observation = observer(picture, time, self._upright_lens(time), begins_shot)
            return replace(observation, camera_speed=settings.shown_speed(observation.camera_speed))

        return observe

    def tracker(self) -> Track:
        if not self.settings.tracks_camera:
            return lambda picture, time, people: Motion(time, np.zeros(3))
        tracker = Tracker(self.footage)
        return lambda picture, time, people: tracker(picture, time, self._upright_lens(time), people)

    def planner(self, horizon: float, seen: Summary | None = None) -> Planner:
        return Planner(self.layout, self.fitter, self.lens.lens_at, horizon, seen)

    def open_camera(self) -> "CausalCamera":
        from streamcorrect.plan.camera.causal import CausalCamera

        if isinstance(self.settings.gyro, Path):
            raise SettingsError("a gyro log is matched against a whole file, and not against frames as they come")
        return CausalCamera(self._composer, self.settings, self._upright_lens)

    def surveyed(self, spans: Callable[[float], Iterable[Span]]) -> Plan:
        """For a view that does not move, given the footage's spans of at least so many seconds."""
        planner, interval = self.planner(inf), self.interval(1.0)
        if self.looks_at_frames:
            shortest = max(0.9 * interval, 0.45)
            for record in survey(spans(shortest), self._survey_observer(), interval, relaxes=not self._looks):
                if not isinstance(record, Motion):
                    planner.add(record)
        return Plan(planner.geometry)

    def tracked(self, frames: Iterator[TimedPicture], logs: Sequence["Logged"] = ()) -> Plan:
        """For a view that moves, given every frame."""
        return self.planned(
            survey_every_frame(frames, self._survey_observer(), self.interval(1.0), self.tracker()), logs
        )

    def planned(self, records: Iterable[Record], logs: Sequence["Logged"] = ()) -> Plan:
        from streamcorrect.analysis.motion.meter import MotionMeter
        from streamcorrect.plan.camera.offline import plan_camera

        planner, observations, begins_shot = self.planner(inf), [], False
        meter = MotionMeter(self.footage, self._upright_lens, self.settings.readout, logs)
        for record in records:
            if isinstance(record, Motion):
                meter.add_motion(record, begins_shot)
                begins_shot = False
                continue
            planner.add(record)
            if isinstance(record, Cut):
                begins_shot = True
            else:
                observations.append(record)
        camera = plan_camera(meter.result(), observations, planner.geometry, self._composer, self.settings)
        return Plan(lambda time: replace(planner.geometry(time), pose=camera.pose(time)), camera.notes)

    def still(self, picture: Picture) -> StillPlan:
        """The papers' own case: one picture, with a warp that fits it alone."""
        observation = self.observer(FINE_LINES)(picture, 0, True)
        lens = self.lens.lens
        fit = self.fitter(Summary().plus(observation).trusting(), self.layout.upright(lens))
        geometry = Geometry(fit.view.rays(unit_grid(self.layout.nodes)), lens)
        self.notes = [_NO_MOTION] if self.settings.stabilise != "off" or isinstance(self.settings.gyro, Path) else []
        if self.settings.horizon or self.settings.follow:
            from streamcorrect.plan.camera.offline import plan_camera

            motion = CameraMotion.at_rest([0])
            camera = plan_camera(motion, [observation], lambda time: geometry, self._composer, self.settings)
            geometry, self.notes = replace(geometry, pose=camera.pose(0)), [*self.notes, *camera.notes]
        return StillPlan(self.mesh(geometry), observation, fit)

    def mesh(self, geometry: Geometry) -> Mesh:
        """It is read-only, and the same array for as long as the geometry is the same."""
        return self._composer.mesh(geometry)

    def uploaded(self, frame: SourceFrame[Frame]) -> SourceFrame[Frame]:
        return replace(frame, picture=self.device.upload(frame.picture))

    def render(self, frame: SourceFrame[Frame], mesh: Mesh, threads: int | None = None) -> Frame:
        def draw(target: Picture) -> None:
            for corner, panel in self.layout.panels(mesh):
                self.device.resample(frame.picture, target.part(*corner, self.layout.size), panel, threads)

        return frame.redrawn(self.layout.canvas, draw)

    def _upright_lens(self, time: float) -> Lens:
        return self.layout.upright(self.lens.lens_at(time))

    def _survey_observer(self) -> Observe:
        return self.observer(FINE_LINES if self._with_lines else COARSE_LINES)


def import_solvers(settings: Settings) -> None:
    """SciPy, for which the first fit would wait."""
    if settings.people != "off" or settings.frame == "rectangle":
        import_module("streamcorrect.plan.quasiconformal")


def lens_from_frames(footage: Footage, head: Sequence[SourceFrame[Any]], settings: Settings) -> LensChoice:
    seen = replace(footage, sample=lambda: [[frame.picture for frame in head]])
    return choose_lens(settings.lens, seen, settings.profiles)


def fitted_lens(choice: LensChoice, footage: Footage) -> LensChoice:
    def fitted(lens: Lens) -> Lens:
        if result := (lens if lens.size == footage.size else lens.fitted(footage.size, footage.pixel_aspect)):
            return result
        sizes = (*lens.size, *footage.size)
        raise LensError("the lens is for {}x{} frames, and would stretch {}x{} ones".format(*sizes))

    if choice.lens.size == footage.size:
        return choice
    changes = tuple((time, fitted(lens)) for time, lens in choice.changes)
    return replace(choice, lens=fitted(choice.lens), changes=changes)
