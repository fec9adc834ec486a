"""Observes a stream's frames on a thread beside the warp, and fits views to what it sees."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any, TypeVar

from streamcorrect.analysis.lookout import BATCH
from streamcorrect.analysis.records import Observation
from streamcorrect.media.decode.intervals import TimedPicture
from streamcorrect.media.picture import Picture
from streamcorrect.pipeline.instruments import Instruments
from streamcorrect.pipeline.needs import Needs
from streamcorrect.plan.causal import LATENCY, CausalViews
from streamcorrect.plan.planner import Planner, import_solvers
from streamcorrect.plan.summary import Summary
from streamcorrect.threads import lower_priority

_WATCHFUL, _RELAXED = 1 / 3, 1.0  # seconds between observations, until the view is ready for people and afterwards
# Seconds that an observation and its fit may take once the view only drifts, so that a fast caller need not wait.
_UNHURRIED = (0.8, 2.0)
# Seconds. A caller that outruns the observations waits a little at each frame before one is due, not all at once.
_NEARLY_DUE, _SHORT_WAIT = 0.17, 0.009

Result = TypeVar("Result")
Pending = deque[tuple[float, Future[Result]]]  # each result has the time from which it applies


class Watcher:
    """Runs a stream's observations and fits. It waits for each one that is due, so the same frames always give the same
    views. A `hurried` watcher waits only for the very first.

    Where the instruments have a lookout, the frames between observations go to it in batches."""

    def __init__(
        self, planner: Planner, instruments: Instruments, horizon: float, hurried: bool, seen: Summary | None
    ) -> None:
        self.planner, self.instruments, self._hurried = planner, instruments, hurried
        self.needs = Needs.of(planner.settings, planner.lens)
        self.views, self._observer = CausalViews(planner, horizon, seen), instruments.observer(self.needs)
        self._worker = ThreadPoolExecutor(1, "observe", lower_priority if hurried else None)
        self._lookout = instruments.lookout(self.needs)
        self._unseen: deque[TimedPicture] = deque(maxlen=BATCH)  # a hurried watcher that is busy drops the oldest
        self._observations: Pending[Observation | None] = deque()
        self._fits: Pending[None] = deque()
        self._observed_at, self._has_begun = -inf, False

    def watch(self, picture: Picture, time: float, is_cut: bool) -> None:
        if not self.needs:
            return
        begins_shot = is_cut or not self._has_begun
        interval = self.instruments.interval(self.needs, _RELAXED if self.views.is_ready_for_people else _WATCHFUL)
        is_busy, is_relaxed = self._hurried and self._fits, interval >= _RELAXED and not self._hurried
        if is_busy and is_cut:
            self._observed_at = -inf
            self._unseen.clear()
        if not is_busy and (begins_shot or time - self._observed_at >= 0.999 * interval):
            self._look_out(is_relaxed)
            self._start(partial(self._observe, picture, time, begins_shot), time, begins_shot, is_relaxed)
            self._observed_at = time
        elif self._lookout and self._observed_at > -inf:
            self._unseen.append(TimedPicture(time, picture))
            if len(self._unseen) == BATCH and not is_busy:
                self._look_out(is_relaxed)
        if not self._has_begun:
            self._has_begun = True
            self._fits[0][1].result()
            import_solvers(self.planner.settings)

    def wait_briefly(self, time: float) -> None:
        if not self._hurried:
            pending: list[tuple[float, Future[Any]]] = [*self._observations, *self._fits]
            wait([work for due, work in pending if due <= time + _NEARLY_DUE], _SHORT_WAIT)

    def due(self, time: float) -> list[Observation]:
        """Return the observations that take effect at this frame, once the fits that are due have reached the views."""
        self._due(self._fits, time)
        return [seen for seen in self._due(self._observations, time) if seen]

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def _look_out(self, is_relaxed: bool) -> None:
        if self._lookout and self._unseen:
            self._start(partial(self._lookout.news, list(self._unseen)), self._unseen[-1].time, False, is_relaxed)
            self._unseen.clear()

    def _start(
        self, observe: Callable[[], Observation | None], time: float, begins_shot: bool, is_relaxed: bool
    ) -> None:
        only_drifts = is_relaxed and self.views.is_ready_for_people
        to_observe, to_fit = _UNHURRIED if only_drifts else (LATENCY, LATENCY)
        observation = self._worker.submit(observe)
        fit = self._worker.submit(self._fit, observation, to_fit)
        self._observations.append((time if begins_shot else self.views.known_from(time, to_observe), observation))
        self._fits.append((time if begins_shot else self.views.known_from(time, to_fit), fit))

    def _fit(self, observation: Future[Observation | None], latency: float) -> None:
        if seen := observation.result():
            self.views.add(seen, latency)

    def _observe(self, picture: Picture, time: float, begins_shot: bool) -> Observation:
        seen = self._observer(picture, time, begins_shot)
        if self._lookout:
            self._lookout.start_from(seen)
        return replace(seen, camera_speed=self.planner.settings.shown_speed(seen.camera_speed))

    def _due(self, pending: Pending[Result], time: float) -> list[Result]:
        if self._hurried:
            due = sum(work.done() for _, work in pending)
        else:  # a shot's later observations may be due before its first
            due = max((index + 1 for index, work in enumerate(pending) if work[0] <= time), default=0)
        return [pending.popleft()[1].result() for _ in range(due)]
