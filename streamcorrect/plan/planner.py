"""What offline and causal planning share: the output's layout, and the view that is fitted to a shot's summary."""

from dataclasses import replace
from functools import cached_property, lru_cache
from importlib import import_module

from streamcorrect.arrays import Rays, Size
from streamcorrect.errors import UnsuitableError
from streamcorrect.geometry.mesh import unit_grid
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.lens.model import Lens
from streamcorrect.networks.student import Student
from streamcorrect.plan.compose import Composer
from streamcorrect.plan.fit import Fit, Fitter, restorer
from streamcorrect.plan.layout import Layout
from streamcorrect.plan.restoring import Restoring, Scene
from streamcorrect.plan.summary import Summary
from streamcorrect.settings import Settings
from streamcorrect.views.view import View

NOTHING_SEEN = Summary()  # one shared object, so that its fit stays cached from shot to shot


class Planner:
    """Fits views for one kind of footage, one choice of lens and one set of settings.

    The output's sides are multiples of `size_step`. The student network may use up to `threads` threads."""

    def __init__(
        self,
        footage: Footage,
        lens: LensChoice,
        settings: Settings,
        size_step: Size = (1, 1),
        threads: int = 1,
        like: Layout | None = None,
    ) -> None:
        if lens.is_spherical and (settings.moves_view or settings.reframes):
            raise UnsuitableError("a 360° picture cannot be steadied or aimed as a flat one; export a flat view first")
        self.lens, self.threads = lens.fitted(footage), threads
        self.settings = Settings.of(settings, people="off", frame="crop") if lens.reshaped else settings
        self.layout = Layout.of(self.lens.main, footage.facts, self.settings, size_step, like)
        self.composer = Composer(self.layout, settings.strength)
        #: The fit for a summary and an upright lens. The last few are remembered.
        self.fit = lru_cache(maxsize=8)(self._fit)
        self._restores = self.settings.people != "off" and settings.strength > 0 and not settings.follows

    @cached_property
    def angles(self) -> dict[str, tuple[float, ...]]:
        """The angles for aiming by hand, each across and down. `reach` is the tangents of half the view, and `seen` is
        the lens's field of view in degrees."""
        lens = self.layout.upright(self.lens.main)
        return {"reach": self.layout.plain_view(lens).reach, "seen": lens.field_of_view()[:2]}

    def with_settings(self, settings: Settings, lens: LensChoice | None = None) -> "Planner":
        """Return the planner of a range or a key, whose output has the same size."""
        return Planner(self.layout.footage, lens or self.lens, settings, threads=self.threads, like=self.layout)

    def unaimed(self, lens: Lens, held_back: tuple[str, ...] = ()) -> Fit:
        """Return the plain view straight ahead, for a shot that the aim does not suit."""
        view = replace(self.layout, aim=None, zoom=1).plain_view(lens)
        return Fit(view, view, held_back=held_back)

    def _fit(self, summary: Summary, lens: Lens) -> Fit:
        fitter = Fitter(self.layout, self.settings, self._restore if self._restores else None)
        return fitter(summary, lens)

    def _restore(self, scene: Scene) -> Restoring:
        student = Student(self.settings.weights, self.threads) if self.settings.people == "student" else None
        return restorer(self.settings, student)(scene)


@lru_cache(maxsize=16)
def rays_of(view: View, nodes: Size) -> Rays:
    """Return a view's rays. The same view gives the same array, which tells the composer that nothing has changed."""
    return view.rays(unit_grid(nodes))


def import_solvers(settings: Settings) -> None:
    """Import the solvers that need SciPy in advance, so that the first fit does not wait for them."""
    if settings.people != "off" or settings.frame == "rectangle":
        import_module("streamcorrect.plan.quasiconformal")
    if settings.moves_view:
        import_module("streamcorrect.plan.camera.offline")
