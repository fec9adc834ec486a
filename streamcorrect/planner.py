"""Each frame's mesh: the shot's view, bent around its people, steady in time."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future
from itertools import groupby
from math import inf

from streamcorrect.arrays import Field, library_of
from streamcorrect.devices import Device
from streamcorrect.framing.layout import Layout
from streamcorrect.framing.shots import Shot, framer_for
from streamcorrect.media.frames import Frame, Held, peek
from streamcorrect.media.picture import Picture
from streamcorrect.people.stage import Look, Stage
from streamcorrect.settings import Settings
from streamcorrect.warp.cuts import CutDetector
from streamcorrect.warp.smoothing import CausalSmoother, LookAheadSmoother, slot_of

_MOST_HELD = 800 << 20  # bytes of frames that wait for the look-ahead; past it the warp lags a little instead


class Planner:
    """With an `executor`, `now` looks for people there, and waits for nothing after its first frame."""

    def __init__(self, layout: Layout, settings: Settings, device: Device, executor: Executor | None = None) -> None:
        self._layout, self._settings, self._device, self._executor = layout, settings, device, executor
        self._framer = framer_for(layout, settings)
        self._with_people = settings.people != "off" and settings.strength > 0
        self.people: Stage | None = None
        self.reset()

    def reset(self) -> None:
        self._cuts, self._shots = CutDetector(), 0
        self._shot: Shot | None = None
        self._causal: CausalSmoother | None = None
        self._pending: tuple[float, Future[Look]] | None = None
        self._latest = self._slot = -inf

    def now(self, picture: Picture, time: float) -> Field:
        """From this frame and earlier ones."""
        if self._shots != self._shot_number(picture, time):
            self._causal = self._pending = None
            self._shot = self._shot if self._executor else None
        shot = self._shot = self._shot or self._framer.shot([picture])
        mesh = shot.mesh(picture, time)
        if not (people := self._people_of(shot)):
            return self._blended(mesh)
        if self._pending and self._pending[1].done():
            (looked, future), self._pending = self._pending, None
            self._causal = self._causal or CausalSmoother(from_rest=True)
            self._causal.add(looked, *future.result())
        if not self._pending and self._look_is_due(time, people.interval):
            follows = self._causal is not None
            if self._executor and (follows or self._shots):
                self._pending = time, self._executor.submit(people.look, picture, time, follows)
            else:
                self._causal = self._causal or CausalSmoother()
                self._causal.add(time, *people.look(picture, time, follows))
        return self._blended(people.bent([mesh], [self._causal.at(time)])[0] if self._causal else mesh)

    def ahead(self, frames: Iterable[Held[Frame]]) -> Iterator[tuple[Held[Frame], Field]]:
        """From the frames on both sides of each, which therefore comes out a little later."""
        self.reset()
        for _, shot in groupby(frames, lambda frame: self._shot_number(frame.picture, frame.time)):
            yield from ((frame, self._blended(mesh)) for frame, mesh in self._planned(shot))
        self.reset()

    def _people_of(self, shot: Shot) -> Stage | None:
        if self._with_people and not (self.people and self.people.view is shot.view):
            self.people = self._device.people(shot.view, self._layout.footage.orientation, self._settings)
        return self.people

    def _planned(self, frames: Iterator[Held[Frame]]) -> Iterator[tuple[Held[Frame], Field]]:
        head, frames = peek(frames, self._framer.head_seconds)
        shot = self._framer.shot([frame.picture for frame in head])
        del head
        if not (people := self._people_of(shot)):
            yield from ((frame, shot.mesh(frame.picture, frame.time)) for frame in frames)
            return
        waiting: deque[Held[Frame]] = deque()
        smoother = LookAheadSmoother(people.interval)

        def settled(batch: list[tuple[Held[Frame], Look | None]]) -> Iterator[tuple[Held[Frame], Field]]:
            for frame, look in batch:
                if look:
                    smoother.add(frame.time, *look)
                waiting.append(frame)
                known_until, room = frame.time - smoother.look_ahead, max(2, _MOST_HELD // frame.picture.nbytes)
                while waiting[0].time <= known_until or len(waiting) > room:
                    yield (oldest := waiting.popleft()), smoother.at(min(oldest.time, known_until))

        def bent(ready: list[tuple[Held[Frame], Field]]) -> Iterator[tuple[Held[Frame], Field]]:
            held, flows = [frame for frame, _ in ready], [flow for _, flow in ready]
            meshes = [shot.mesh(frame.picture, frame.time) for frame in held]
            return zip(held, people.bent(meshes, flows) if ready else (), strict=True)

        for batch in people.looks((frame, self._look_is_due(frame.time, people.interval)) for frame in frames):
            yield from bent(list(settled(batch)))
        while waiting:
            yield from bent([(last := waiting.popleft(), smoother.at(last.time))])

    def _shot_number(self, picture: Picture, time: float) -> int:
        """A cut, or a clock that goes back, begins the next shot."""
        if self._cuts.is_cut(picture) or time < self._latest:
            self._shots, self._slot = self._shots + 1, -inf
        self._latest = time
        return self._shots

    def _look_is_due(self, time: float, interval: float) -> bool:
        """Once in each interval of the clock, so that runs over the same frames look at the same ones."""
        slot, last = slot_of(time, interval), self._slot
        self._slot = slot
        return slot != last

    def _blended(self, mesh: Field) -> Field:
        if (strength := self._settings.strength) == 1:
            return mesh
        rest = library_of(mesh).asarray(self._layout.unchanged, dtype=mesh.dtype, device=mesh.device)
        return rest + strength * (mesh - rest)
