"""Frames that cannot be surveyed first: they are observed as they pass, on a thread beside the warp."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from math import inf
from typing import Any, TypeVar

from streamcorrect.analysis.cuts import CutDetector
from streamcorrect.analysis.records import Cut, Observation
from streamcorrect.arrays import Mask, Mesh
from streamcorrect.media.frames import MOST_WAITING, Frame, SourceFrame
from streamcorrect.media.picture import Picture
from streamcorrect.pipeline.driver import Driver, import_solvers
from streamcorrect.plan.planner import LATENCY
from streamcorrect.plan.summary import Summary
from streamcorrect.threads import give_way

STREAM_HORIZON = 0.95  # seconds
_WATCHFUL, _RELAXED = 1 / 3, 1.0  # seconds between looks, until the view is ready for people and afterwards
# Seconds that a look and its fit may take once the view only drifts, so that a fast caller need not wait for them.
_UNHURRIED = (0.8, 2.0)
# A caller that outruns the looks waits a little at each of the frames before one is due, and not all at once. Seconds.
_NEARLY_DUE, _SHORT_WAIT = 0.17, 0.009

Result = TypeVar("Result")
Pending = deque[tuple[float, Future[Result]]]  # each with the time from which it counts


class Follower:
    """It waits for each look that is due, so the same frames always give the same meshes. One that is `hurried` waits
    only for the very first."""

    def __init__(self, driver: Driver, horizon: float = 0, hurried: bool = False, seen: Summary | None = None) -> None:
        self.driver, self._horizon, self._hurried = driver, horizon, hurried
        self._planner, self._observe, self._cuts = driver.planner(horizon, seen), driver.observer(), CutDetector()
        self._camera, self._track = driver.open_camera() if driver.settings.moves_view else None, driver.tracker()
        self._worker = ThreadPoolExecutor(1, "observe", give_way if hurried else None)
        self._looks: Pending[Observation] = deque()
        self._fits: Pending[None] = deque()
        self._time, self._clock_offset, self._looked_at = -inf, 0.0, -inf
        self._has_begun = False
        #: The people last seen, in the upright frame.
        self.people: Mask | None = None

    @property
    def seen(self) -> Summary | None:
        """Of the current shot."""
        return self._planner.seen

    def now(self, picture: Picture, time: float) -> Mesh:
        """From this frame and earlier ones."""
        time = self._watch(picture, time)
        if not self._hurried:
            pending: list[tuple[float, Future[Any]]] = [*self._looks, *self._fits]
            wait([work for due, work in pending if due <= time + _NEARLY_DUE], _SHORT_WAIT)
        return self._mesh(time)

    def ahead(self, frames: Iterable[SourceFrame[Frame]]) -> Iterator[tuple[SourceFrame[Frame], Mesh]]:
        """Each frame waits for those within the horizon, as far as memory allows."""
        waiting: deque[tuple[SourceFrame[Frame], float]] = deque()
        horizon = self._horizon if self.driver.looks_at_frames else 0
        for frame in frames:
            waiting.append((frame, latest := self._watch(frame.picture, frame.time)))
            room = max(2, MOST_WAITING // frame.picture.nbytes)
            while waiting and (waiting[0][1] <= latest - horizon or len(waiting) > room):
                oldest, time = waiting.popleft()
                yield oldest, self._mesh(time)
        while waiting:
            oldest, time = waiting.popleft()
            yield oldest, self._mesh(time)

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def _watch(self, picture: Picture, time: float) -> float:
        """The frame's time on a clock that never goes back. The frames' own doing so is a cut."""
        if went_back := time + self._clock_offset < self._time:
            self._clock_offset = self._time + 1 - time
        previous, time = self._time, time + self._clock_offset
        self._time = time
        if not self.driver.looks_at_frames:
            return time
        motion = self._track(picture, time, self.people)
        if is_cut := self._cuts.is_cut(picture) or went_back:
            self._planner.add(cut := Cut((previous + time) / 2))
            if self._camera:
                self._camera.add(cut)
        if self._camera:
            self._camera.add(motion)
        begins_shot = is_cut or not self._has_begun
        interval = self.driver.interval(_RELAXED if self._planner.is_ready_for_people else _WATCHFUL)
        is_busy = self._hurried and bool(self._fits)
        if is_busy:
            self._looked_at = -inf if is_cut else self._looked_at
        elif begins_shot or time - self._looked_at >= 0.999 * interval:
            self._look(picture, time, begins_shot, is_relaxed=interval >= _RELAXED and not self._hurried)
        if not self._has_begun:
            self._has_begun = True
            self._fits[0][1].result()
            import_solvers(self.driver.settings)
        return time

    def _look(self, picture: Picture, time: float, begins_shot: bool, is_relaxed: bool) -> None:
        only_drifts = is_relaxed and self._planner.is_ready_for_people
        to_look, to_fit = _UNHURRIED if only_drifts else (LATENCY, LATENCY)
        look = self._worker.submit(self._observe, picture, time, begins_shot)
        fit = self._worker.submit(lambda: self._planner.add(look.result(), to_fit))
        self._looks.append((time if begins_shot else self._planner.known_from(time, to_look), look))
        self._fits.append((time if begins_shot else self._planner.known_from(time, to_fit), fit))
        self._looked_at = time

    def _due(self, pending: Pending[Result], time: float) -> list[Result]:
        if self._hurried:
            due = sum(work.done() for _, work in pending)
        else:  # a shot's later looks may count before its first
            due = max((index + 1 for index, work in enumerate(pending) if work[0] <= time), default=0)
        return [pending.popleft()[1].result() for _ in range(due)]

    def _mesh(self, time: float) -> Mesh:
        self._due(self._fits, time)
        for observation in self._due(self._looks, time):
            self.people = observation.people
            if self._camera:
                self._camera.add(observation)
        geometry = self._planner.geometry(time)
        return self.driver.mesh(replace(geometry, pose=self._camera.pose(time, geometry)) if self._camera else geometry)
