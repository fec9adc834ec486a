"""The views of footage whose future is unknown, shot by shot."""

from bisect import bisect_right
from math import inf
from typing import NamedTuple

from streamcorrect.analysis.records import Cut, Observation
from streamcorrect.arrays import Rays
from streamcorrect.lens.model import Lens
from streamcorrect.plan.causal_shot import CausalShot
from streamcorrect.plan.compose import Geometry
from streamcorrect.plan.planner import NOTHING_SEEN, Planner, rays_of
from streamcorrect.plan.summary import Summary

LATENCY = 0.2  # seconds after which an observation takes effect; fixed, so that a run repeats however fast it goes


class _Shot(NamedTuple):
    start: float
    views: CausalShot


class CausalViews:
    """Fits views from past observations alone. Times never go back.

    `horizon` is how many seconds past a frame the records reach, and `seen` is a summary to start from. Observations
    may be added on another thread."""

    def __init__(self, planner: Planner, horizon: float, seen: Summary | None = None) -> None:
        self._planner, self._horizon = planner, horizon
        self._shots: tuple[_Shot, ...] = (self._shot(-inf, seen),)  # never changed in place, as two threads use it

    @property
    def seen(self) -> Summary:
        return self._shots[-1].views.seen

    @property
    def is_ready_for_people(self) -> bool:
        return self._shots[-1].views.has_people

    def add(self, record: Cut | Observation, latency: float = LATENCY) -> None:
        shots = self._shots
        if isinstance(record, Cut):
            self._shots = (*shots, self._shot(record.time))
        elif (index := _index_at(shots, record.time)) >= 0:
            lens = self._planner.layout.upright(self._planner.lens.lens_at(record.time))
            shots[index].views.add(record, lens, self.known_from(record.time, latency))

    def known_from(self, time: float, latency: float) -> float:
        """Return the time from which an observation made at `time` takes effect."""
        return time + latency - self._horizon

    def geometry(self, time: float) -> Geometry:
        """Return the geometry at a time, without the virtual camera's pose."""
        index, choice, layout = _index_at(self._shots, time), self._planner.lens, self._planner.layout
        lens = choice.lens_at(time)
        rays = self._shots[index].views.rays(time, layout.upright(lens))
        self._shots = self._shots[index:]
        is_plain = choice.shots and not choice.at(time).restores_people
        return Geometry(self._rays(NOTHING_SEEN, layout.upright(lens)) if is_plain else rays, lens)

    def _shot(self, start: float, seen: Summary | None = None) -> _Shot:
        return _Shot(start, CausalShot(self._rays, seen or Summary()))

    def _rays(self, summary: Summary, lens: Lens) -> Rays:
        return rays_of(self._planner.fit(summary, lens).view, self._planner.layout.nodes)


def _index_at(shots: tuple[_Shot, ...], time: float) -> int:
    return bisect_right(shots, time, key=lambda shot: shot.start) - 1
