"""Each frame's mesh: the lens's view, bent around its people, steady in time."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future

from streamcorrect.arrays import Array
from streamcorrect.framing.layout import Layout
from streamcorrect.media.frames import Frame, Held
from streamcorrect.media.picture import Picture
from streamcorrect.people.stage import PeopleStage
from streamcorrect.settings import Settings
from streamcorrect.warp.cuts import CutDetector
from streamcorrect.warp.smoothing import CausalSmoother, LookAheadSmoother

_MOST_HELD = 800 << 20  # bytes of frames that wait for the look-ahead; past it the warp lags a little instead


class Planner:
    """With an `executor`, `now` looks for people there and never waits for the answer."""

    def __init__(self, layout: Layout, settings: Settings, executor: Executor | None = None) -> None:
        self._layout, self._strength, self._executor = layout, settings.strength, executor
        looks = settings.people != "off" and settings.strength > 0
        self.people = PeopleStage(layout.view, layout.orientation, settings) if looks else None
        self._fixed = self._blended(layout.view.mesh)
        self.reset()

    def reset(self) -> None:
        self._cuts = CutDetector()
        self._causal: CausalSmoother | None = None
        self._pending: tuple[float, Future[tuple[Array, float]]] | None = None
        self._latest = self._next_look = -float("inf")

    def now(self, picture: Picture, time: float) -> Array:
        """From this frame and earlier ones."""
        if not self.people:
            return self._fixed
        if self._begins_shot(picture, time):
            self._causal = self._pending = None
        if self._pending and self._pending[1].done():
            (looked, future), self._pending = self._pending, None
            self._causal = self._causal or CausalSmoother(from_rest=True)
            self._causal.add(looked, *future.result())
        if not self._pending and self._look_is_due(time, self.people.interval):
            if self._executor:
                self._pending = time, self._executor.submit(self.people.look, picture)
            else:
                self._causal = self._causal or CausalSmoother()
                self._causal.add(time, *self.people.look(picture))
        return self._blended(self.people.mesh(self._causal.at(time))) if self._causal else self._fixed

    def ahead(self, frames: Iterable[Held[Frame]]) -> Iterator[tuple[Held[Frame], Array]]:
        """From the frames on both sides of each, which therefore comes out a little later."""
        if not (people := self.people):
            yield from ((frame, self._fixed) for frame in frames)
            return
        waiting: deque[Held[Frame]] = deque()
        smoother = LookAheadSmoother(people.interval)

        def release(known_until: float) -> tuple[Held[Frame], Array]:
            frame = waiting.popleft()
            return frame, self._blended(people.mesh(smoother.at(min(frame.time, known_until))))

        self.reset()
        for frame in frames:
            if self._begins_shot(frame.picture, frame.time):
                while waiting:
                    yield release(float("inf"))
                smoother = LookAheadSmoother(people.interval)
            if self._look_is_due(frame.time, people.interval):
                smoother.add(frame.time, *people.look(frame.picture))
            waiting.append(frame)
            known_until, room = frame.time - smoother.look_ahead, max(2, _MOST_HELD // frame.picture.nbytes)
            while waiting[0].time <= known_until or len(waiting) > room:
                yield release(known_until)
        while waiting:
            yield release(float("inf"))
        self.reset()

    def _begins_shot(self, picture: Picture, time: float) -> bool:
        begins, self._latest = self._cuts.is_cut(picture) or time < self._latest, time
        if begins:
            self._next_look = time
        return begins

    def _look_is_due(self, time: float, interval: float) -> bool:
        """Looks keep their rate on average, whatever the frame rate."""
        due = time >= self._next_look - 1e-4
        if due:
            self._next_look = self._next_look + interval if time - self._next_look < interval else time + interval
        return due

    def _blended(self, mesh: Array) -> Array:
        rest = self._layout.unchanged
        return mesh if self._strength == 1 else rest + self._strength * (mesh - rest)
