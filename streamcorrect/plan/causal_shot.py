"""The causal solver, for a shot whose end cannot be seen.

When someone first appears, it eases once to a view that is ready for people anywhere at that height. After that the
view only drifts.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from streamcorrect.analysis.records import Observation
from streamcorrect.arrays import Rays
from streamcorrect.geometry.mesh import HD_DIAGONAL, eased
from streamcorrect.lens.model import Lens
from streamcorrect.plan.summary import Summary

FitRays = Callable[[Summary, Lens], Rays]

_EASE = 1.1  # seconds
_DRIFT = 5.0  # the fastest, in pixels of a 1080p frame a second
_GROWTH = 0.03  # the share of the frame that people must newly cover before the view is fitted again
_LINES_LAST = 4.0  # seconds before a moving camera's new lines are fitted; the view drifts far more slowly than that
_TEXT_MOVED = 0.02  # units, by which a box of burnt-in text must change before the view is fitted again
_NOTHING = Summary()  # one shared object, so that its fit stays cached from shot to shot


@dataclass(frozen=True, eq=False)
class _Target:
    time: float  # from which it may be used
    summary: Summary  # as fitted
    lens: Lens
    rays: Rays


class CausalShot:
    """`add` may run on another thread than `rays`."""

    def __init__(self, fit: FitRays, seen: Summary) -> None:
        self._fit, self.seen = fit, seen
        self._targets: deque[_Target] = deque()
        self._fitted: Summary | None = None
        self._has_moved, self._fitted_at = False, -inf
        self._target: _Target | None = None
        self._move: tuple[float, float, Rays] | None = None  # when it begins, how long it takes, and where from
        self._shown: Rays | None = None

    @property
    def has_people(self) -> bool:
        return bool(self._target and self._target.summary.people)

    def add(self, observation: Observation, lens: Lens, known_from: float) -> None:
        self.seen = self.seen.plus(observation)
        self.seen = self.seen if self._fitted else self.seen.trusting()
        self._has_moved |= observation.camera_speed > 0
        ready = replace(self.seen, people=self.seen.people and self.seen.people.anywhere())
        if not self._fitted or self._has_outgrown(self._fitted, ready, observation.time):
            known_from = known_from if self._fitted else -inf  # a shot's first observation counts at once
            self._targets.append(_Target(known_from, ready, lens, self._fit(ready, lens)))
            self._fitted, self._has_moved, self._fitted_at = ready, False, observation.time

    def rays(self, time: float, lens: Lens) -> Rays:
        while self._targets and self._targets[0].time <= time and not self._is_easing(time):
            self._move_toward(self._targets.popleft(), time)
        target = self._target = self._target or _Target(time, _NOTHING, lens, self._fit(_NOTHING, lens))
        if target.lens != lens:  # a zoom hides any jump
            target = self._target = replace(target, lens=lens, rays=self._fit(target.summary, lens))
            self._move = None
        self._shown = target.rays
        if self._move and (share := (time - self._move[0]) / self._move[1]) < 1:
            self._shown = eased(self._move[2], target.rays, share)
        return self._shown

    def _has_outgrown(self, fitted: Summary, ready: Summary, time: float) -> bool:
        has_new_lines = list(map(id, ready.line_sets)) != list(map(id, fitted.line_sets))
        if self._has_moved and has_new_lines and time - self._fitted_at >= _LINES_LAST:
            return True
        if _has_other_text(fitted, ready):
            return True
        if not ready.people or not fitted.people:
            return bool(ready.people)
        bodies, heads = (
            (ready.people.bodies > 0) & (fitted.people.bodies == 0),
            ready.people.heads - fitted.people.heads,
        )
        return bool(max(bodies.mean(), heads.mean()) > _GROWTH)

    def _is_easing(self, time: float) -> bool:
        return bool(self._move and self._move[1] == _EASE and time < self._move[0] + _EASE)

    def _move_toward(self, target: _Target, time: float) -> None:
        if self._shown is not None:
            distance = np.linalg.norm(target.lens.pixels(target.rays) - target.lens.pixels(self._shown), axis=-1).max()
            drift = 1.5 * distance * HD_DIAGONAL / np.hypot(*target.lens.size) / _DRIFT  # easing peaks at 1.5
            is_first = target.summary.people and not self.has_people
            self._move = time, _EASE if is_first else max(float(drift), 1e-6), self._shown
        self._target = target


def _has_other_text(fitted: Summary, ready: Summary) -> bool:
    old, new = fitted.text.recurring, ready.text.recurring
    return len(old) != len(new) or bool(
        np.abs(np.sort(old, axis=0) - np.sort(new, axis=0)).max(initial=0) > _TEXT_MOVED
    )
