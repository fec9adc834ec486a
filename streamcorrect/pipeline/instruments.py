"""The networks and detectors that observe one kind of footage. Each is loaded when it is first needed."""

from functools import cached_property

from streamcorrect.analysis import people
from streamcorrect.analysis.lookout import Lookout
from streamcorrect.analysis.observer import COARSE_LINES, FINE_LINES, Observer
from streamcorrect.analysis.vertical import DownFinder
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.lens.model import Lens
from streamcorrect.networks.student import Student
from streamcorrect.pipeline.needs import Needs
from streamcorrect.pipeline.student_device import StudentFinder, expect_looks
from streamcorrect.settings import Settings
from streamcorrect.threads import shared_cores

_FOLLOW_INTERVAL = 0.25  # seconds between observations of someone who is followed
_MOST_THREADS = 4  # the student gains little from more


def student_threads(cores: int | None = None) -> int:
    """Return how many threads the student network may use. By default a core is left for decoding."""
    return min(cores or shared_cores(), _MOST_THREADS)


class Instruments:
    """Builds the observers for one kind of footage. The student network may use up to `threads` threads."""

    def __init__(self, footage: Footage, lens: LensChoice, settings: Settings, threads: int = 1) -> None:
        self.footage, self._lens, self._settings, self._threads = footage, lens, settings, threads

    def upright_lens(self, time: float) -> Lens:
        return self.footage.upright(self._lens.lens_at(time))

    def interval(self, needs: Needs, usual: float = 1) -> float:
        """Return the seconds between observations."""
        if self._settings.looks:
            return 1 / self._settings.looks
        return min(usual, _FOLLOW_INTERVAL) if needs.subjects else usual

    def observer(self, needs: Needs, fine: bool = False) -> Observer:
        """Return an observer for these needs. It seeks lines at a higher resolution if `fine` is set, or if they will
        decide the horizon."""
        line_pixels = FINE_LINES if fine or needs.downs else COARSE_LINES
        return Observer(
            self.footage,
            self.upright_lens,
            self._find_people if needs.people or needs.subjects or needs.downs else None,
            DownFinder(self.footage, self._student) if needs.downs else None,
            line_pixels if needs.people or needs.lines or needs.downs else 0,
            whole_frame=needs.lines,
            finds_burnt_in=needs.people,
        )

    def lookout(self, needs: Needs) -> Lookout | None:
        """Return a lookout for the frames between observations, if the student is on a GPU that was named."""
        sees_every_frame = needs.people and not self._settings.looks and self._settings.device not in ("auto", "cpu")
        if sees_every_frame and isinstance(self._find_people, StudentFinder):
            return self._find_people.lookout(self.observer(Needs(people=True, lines=needs.lines)))
        return None

    def expect(self, needs: Needs, seconds: float) -> None:
        """Say that this process itself is about to observe so much footage. If that repays loading the student onto a
        GPU, `auto` does so in the background, and the instruments of every thread move there."""
        settings = self._settings
        if settings.device == "auto" and (needs.people or needs.subjects) and people.detector_of(settings) == "builtin":
            expect_looks(self._student, seconds / self.interval(needs))

    @cached_property
    def _student(self) -> Student:
        return Student(self._settings.weights, self._threads)

    @cached_property
    def _find_people(self) -> people.PeopleFinder:
        if people.detector_of(self._settings) != "builtin":
            return people.detector_finder(self._settings, self.footage)
        return StudentFinder(self._student, self.footage, self._settings.device)
