"""Observe, plan, compose, resample. Files, exports, live streams, the web page and `Corrector` all run on this."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from math import inf

from streamcorrect.arrays import Mesh, Size
from streamcorrect.devices import Device, device_for
from streamcorrect.errors import LensError
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.lens.model import Lens
from streamcorrect.media.frames import Frame, SourceFrame
from streamcorrect.media.picture import Picture
from streamcorrect.media.spans import Span
from streamcorrect.networks.student import Student
from streamcorrect.observe import people
from streamcorrect.observe.observer import COARSE_LINES, FINE_LINES, Observer
from streamcorrect.observe.survey import Observe, survey
from streamcorrect.plan.compose import Geometry, compose
from streamcorrect.plan.fit import Fitter, StillPlan, restorer
from streamcorrect.plan.layout import Layout
from streamcorrect.plan.planner import Planner
from streamcorrect.plan.summary import Summary
from streamcorrect.settings import Settings
from streamcorrect.settings.people import MOST_LOOKS
from streamcorrect.warp.mesh import unit_grid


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

        with_people = settings.people != "off" and settings.strength > 0
        self._with_lines = settings.frame == "rectangle" and settings.strength > 0
        needs_student = with_people and (settings.people == "student" or people.uses_student(settings))
        self._student = Student(settings.weights, threads) if needs_student else None
        self.fitter = Fitter(self.layout, settings, restorer(settings, self._student) if with_people else None)
        self._find_people: people.PeopleFinder | None = None
        self._looks = settings.looks
        if self._student and people.uses_student(settings):
            on_device = self.device.people_finder(self._student, footage)
            self._find_people = on_device or people.student_finder(self._student, footage)
            self._looks = self._looks or (MOST_LOOKS if on_device else None)
        elif with_people:
            self._find_people = people.detector_finder(settings, footage)
        self._composed: tuple[Geometry, Mesh] | None = None

    @property
    def looks_at_frames(self) -> bool:
        """Otherwise the geometry follows from the lens alone."""
        return bool(self._find_people) or self._with_lines

    def interval(self, usual: float) -> float:
        """Seconds between looks."""
        return 1 / self._looks if self._looks else usual

    def observer(self, line_pixels: int = COARSE_LINES) -> Observe:
        observer = Observer(self.footage, self._find_people, line_pixels, self._with_lines, self._student)
        return lambda picture, time, begins: observer(
            picture, time, self.layout.upright(self.lens.lens_at(time)), begins
        )

    def planner(self, horizon: float, seen: Summary | None = None) -> Planner:
        return Planner(self.layout, self.fitter, self.lens.lens_at, horizon, seen)

    def surveyed(self, spans: Callable[[float], Iterable[Span]]) -> Planner:
        """A planner that has seen all of some footage, given its spans of at least so many seconds."""
        planner, interval = self.planner(inf), self.interval(1.0)
        if self.looks_at_frames:
            observe = self.observer(FINE_LINES if self._with_lines else COARSE_LINES)
            for record in survey(spans(max(0.9 * interval, 0.45)), observe, interval):
                planner.add(record)
        return planner

    def still(self, picture: Picture) -> StillPlan:
        """The papers' own case: one picture, with a warp that fits it alone."""
        observation = self.observer(FINE_LINES)(picture, 0, True)
        lens = self.lens.lens
        fit = self.fitter(Summary().plus(observation).trusting(), self.layout.upright(lens))
        return StillPlan(self.mesh(Geometry(fit.view.rays(unit_grid(self.layout.nodes)), lens)), observation, fit)

    def mesh(self, geometry: Geometry) -> Mesh:
        """It is read-only, and the same array for as long as the geometry is the same."""
        last = self._composed
        if not last or last[0].rays is not geometry.rays or last[0].lens is not geometry.lens:
            last = self._composed = geometry, compose(geometry, self.layout, self.settings.strength)
            last[1].flags.writeable = False
        return last[1]

    def uploaded(self, frame: SourceFrame[Frame]) -> SourceFrame[Frame]:
        return replace(frame, picture=self.device.upload(frame.picture))

    def render(self, frame: SourceFrame[Frame], mesh: Mesh, threads: int | None = None) -> Frame:
        def draw(target: Picture) -> None:
            for corner, panel in self.layout.panels(mesh):
                self.device.resample(frame.picture, target.part(*corner, self.layout.size), panel, threads)

        return frame.redrawn(self.layout.canvas, draw)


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
