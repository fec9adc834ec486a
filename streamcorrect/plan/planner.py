"""Records become each frame's geometry. The planner's horizon is how far past a frame its records reach."""

from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache
from math import inf
from typing import NamedTuple

from streamcorrect.analysis.records import Cut, Observation
from streamcorrect.arrays import Rays
from streamcorrect.geometry.mesh import unit_grid
from streamcorrect.lens.model import Lens
from streamcorrect.plan.causal_shot import CausalShot
from streamcorrect.plan.compose import Geometry
from streamcorrect.plan.fit import Fitter
from streamcorrect.plan.layout import Layout
from streamcorrect.plan.offline_shot import OfflineShot
from streamcorrect.plan.summary import Summary

LensAt = Callable[[float], Lens]

LATENCY = 0.2  # seconds that a look may take; it counts only then, so that a run repeats however fast it goes


class _Shot(NamedTuple):
    start: float
    plan: OfflineShot | CausalShot


class Planner:
    """Times never go back. With a finite `horizon`, in seconds, it can start from what another planner has `seen`,
    and observations may be added on another thread."""

    def __init__(
        self, layout: Layout, fitter: Fitter, lens_at: LensAt, horizon: float, seen: Summary | None = None
    ) -> None:
        self._layout, self._lens_at, self._horizon = layout, lens_at, horizon
        grid = unit_grid(layout.nodes)

        @lru_cache(maxsize=8)
        def fit(summary: Summary, lens: Lens) -> Rays:
            return fitter(summary, lens).view.rays(grid)

        self._fit = fit
        self._shots: tuple[_Shot, ...] = (self._shot(-inf, seen),)  # replaced whole, for the other thread's sake

    @property
    def seen(self) -> Summary | None:
        shot = self._shots[-1].plan
        return shot.seen if isinstance(shot, CausalShot) else None

    @property
    def is_ready_for_people(self) -> bool:
        shot = self._shots[-1].plan
        return isinstance(shot, CausalShot) and shot.has_people

    def add(self, record: Cut | Observation, latency: float = LATENCY) -> None:
        shots = self._shots
        if isinstance(record, Cut):
            self._shots = (*shots, self._shot(record.time))
        elif (index := _index_at(shots, record.time)) >= 0:
            shot = shots[index].plan
            if isinstance(shot, OfflineShot):
                shot.add(record)
            else:
                lens = self._layout.upright(self._lens_at(record.time))
                shot.add(record, lens, self.known_from(record.time, latency))

    def known_from(self, time: float, latency: float) -> float:
        """The first frame's time for which an observation made at `time` counts."""
        return time + latency - self._horizon

    def geometry(self, time: float) -> Geometry:
        index, lens = _index_at(self._shots, time), self._lens_at(time)
        rays = self._shots[index].plan.rays(time, self._layout.upright(lens))
        if self._horizon < inf:
            self._shots = self._shots[index:]
        return Geometry(rays, lens)

    def _shot(self, start: float, seen: Summary | None = None) -> _Shot:
        return _Shot(
            start, OfflineShot(self._fit) if self._horizon == inf else CausalShot(self._fit, seen or Summary())
        )


def _index_at(shots: tuple[_Shot, ...], time: float) -> int:
    return bisect_right(shots, time, key=lambda shot: shot.start) - 1
