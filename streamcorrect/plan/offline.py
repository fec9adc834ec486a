"""The views of footage that has been observed to its end, shot by shot. They are plain data."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from math import inf

import numpy as np

from streamcorrect.analysis.records import Observation
from streamcorrect.arrays import Rays, Size
from streamcorrect.geometry.mesh import eased
from streamcorrect.lens.footage import ROUNDING, LensChoice, last_begun
from streamcorrect.lens.model import Lens
from streamcorrect.plan.compose import Geometry
from streamcorrect.plan.fit import Fit
from streamcorrect.plan.offline_shot import OfflineShot, Schedule
from streamcorrect.plan.planner import NOTHING_SEEN, Planner, rays_of
from streamcorrect.views.view import View

_ZOOM_STEP = 1.03  # views are fitted this far apart in a zoom; blending between them bends a line by under 0.1 px
_NOT_AIMED = "the aim, which points outside what this shot's lens saw"


@dataclass(frozen=True, eq=False)
class ShotViews:
    start: float
    focals: tuple[float, ...]  # in rising order; there are several if the lens zooms
    fits: tuple[tuple[Fit, ...], ...]  # indexed by focal length, and then by view
    schedule: Schedule | None
    is_aimed: bool = True  # false for graphics, and for a shot whose lens is too narrow for the aim

    def rays(self, time: float, lens: Lens, nodes: Size) -> Rays:
        first, second, share = self.schedule.blend(time) if self.schedule else (0, 0, 0)
        zoom = float(np.interp(lens.focal[1], self.focals, range(len(self.focals))))
        wider, narrower = self.fits[int(zoom)], self.fits[min(int(zoom) + 1, len(self.fits) - 1)]
        rays = [_zoomed(wider[view].view, narrower[view].view, zoom % 1, nodes) for view in (first, second)]
        return rays[0] if first == second or not share else eased(rays[0], rays[1], share)


@dataclass(frozen=True, eq=False)
class OfflineViews:
    lens: LensChoice
    nodes: Size
    shots: tuple[ShotViews, ...]

    def shot_at(self, time: float) -> ShotViews:
        return last_begun(self.shots, time)

    def geometry(self, time: float) -> Geometry:
        """Return the geometry at a time, without the virtual camera's pose."""
        lens = self.lens.lens_at(time)
        return Geometry(self.shot_at(time).rays(time, lens, self.nodes), lens)


def plan_views(
    planner: Planner,
    cuts: Sequence[float],
    observations: Iterable[Observation],
    span: tuple[float, float] = (-inf, inf),
) -> OfflineViews:
    """Fit the views of each shot that reaches into `span`. `cuts` are the times of shots' first frames, and the
    observations are in order of time."""
    lens, remaining = planner.lens, iter(observations)
    starts = distinct_times([-inf, *cuts, *(shot.start for shot in lens.shots[1:]), *_other_lenses(lens)])
    shots, observation = [], next(remaining, None)
    for start, end in pairwise([*starts, inf]):
        if end < span[0] or start > span[1]:
            continue
        choice, shot, is_observed = lens.at(start), OfflineShot(), False
        while observation and observation.time + ROUNDING < end:
            if choice.restores_people and observation.time + ROUNDING >= start:
                shot.add(observation)
                is_observed = True
            observation = next(remaining, None)
        summaries, schedule = shot.close() if is_observed else ([NOTHING_SEEN], None)
        lenses = _zoom_steps([choice.lens, *(each for time, each in lens.changes if start < time + ROUNDING < end)])
        upright = list(map(planner.layout.upright, lenses))
        if is_aimed := not choice.is_graphics and planner.layout.can_aim(upright[-1]):
            fits = tuple(tuple(planner.fit(summary, each) for summary in summaries) for each in upright)
        else:
            held_back = () if choice.is_graphics else (_NOT_AIMED,)
            fits, schedule = tuple((planner.unaimed(each, held_back),) for each in upright), None
        shots.append(ShotViews(start, tuple(each.focal[1] for each in lenses), fits, schedule, is_aimed))
    return OfflineViews(lens, planner.layout.nodes, tuple(shots))


def distinct_times(times: Iterable[float]) -> list[float]:
    """Sort the times, and merge those that differ only by rounding."""
    ordered = sorted(times)
    return ordered[:1] + [later for earlier, later in pairwise(ordered) if later > earlier + ROUNDING]


def _other_lenses(choice: LensChoice) -> Iterator[float]:
    """Yield the times at which the lens changes by more than a zoom."""
    for (_, earlier), (time, later) in pairwise([(-inf, choice.lens), *choice.changes]):
        if earlier.zoomed(0) != later.zoomed(0):
            yield time


def _zoom_steps(lenses: list[Lens]) -> list[Lens]:
    ordered = sorted(set(lenses), key=lambda lens: lens.focal[1])
    steps = ordered[:1]
    for lens, following in pairwise([*ordered[1:], None]):
        assert lens
        if not following or following.focal[1] > _ZOOM_STEP * steps[-1].focal[1]:
            steps.append(lens)
    return steps


@lru_cache(maxsize=4)
def _zoomed(wider: View, narrower: View, share: float, nodes: Size) -> Rays:
    rays = rays_of(wider, nodes)
    return rays + share * (rays_of(narrower, nodes) - rays) if share else rays
