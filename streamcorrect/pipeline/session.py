"""The causal session, for frames that cannot be analysed first: live video, pipes and those of a `Corrector`."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from math import inf
from typing import TYPE_CHECKING

import numpy as np

from streamcorrect.analysis.cuts import CutDetector
from streamcorrect.analysis.lenses import ShotScreen, Verdict
from streamcorrect.analysis.motion.record import Motion
from streamcorrect.analysis.motion.tracker import Tracker
from streamcorrect.analysis.records import Cut
from streamcorrect.arrays import Mask, Mesh
from streamcorrect.errors import SettingsError
from streamcorrect.geometry.mesh import eased
from streamcorrect.lens.model import Lens
from streamcorrect.media.frames import MOST_WAITING, Frame, SourceFrame
from streamcorrect.media.picture import Picture
from streamcorrect.pipeline.instruments import Instruments
from streamcorrect.pipeline.watcher import Watcher
from streamcorrect.plan.compose import Geometry
from streamcorrect.plan.planner import Planner
from streamcorrect.plan.pose import Pose
from streamcorrect.plan.summary import Summary

if TYPE_CHECKING:
    from streamcorrect.plan.camera.causal import CausalCamera

STREAM_HORIZON = 0.95  # seconds
_RESUMING = 1.0  # seconds over which correction fades in or out within a shot
_GLIMPSE_PIXELS = 640 * 360  # all that the cut detector and the tracker need of a frame that is on a GPU


@dataclass(frozen=True)
class _Watched:
    time: float  # on a clock that never goes back
    is_cut: bool = False
    verdict: Verdict = "suits"  # whether the lens suits this frame


@dataclass(frozen=True)
class _Easing:
    """The jump that a change would cause, as an offset that fades. It is added to each mesh, so the stabiliser goes on
    working meanwhile."""

    start: float
    seconds: float
    offset: Mesh


class Session:
    """Owns all the state of a stream's correction.

    `meshes` reads `horizon` seconds ahead, and `mesh` reads none. A `hurried` session waits for no observation but the
    first. With `screens`, which is for a guessed lens, shots that the lens would spoil are left uncorrected."""

    def __init__(
        self,
        planner: Planner,
        horizon: float = 0,
        hurried: bool = False,
        screens: bool = False,
        seen: Summary | None = None,
    ) -> None:
        if planner.settings.changes_with_time:
            raise SettingsError("ranges and keys are planned for a whole file, and not for frames as they come")
        if planner.settings.gyro_file:
            raise SettingsError("a gyro log is matched against a whole file, and not against frames as they come")
        self._horizon, self._hurried = horizon, hurried
        self._watcher = self._watcher_for(planner, seen)
        self._screen = ShotScreen.of(planner.layout.footage, planner.lens) if screens else None
        self._changes: deque[tuple[Watcher, bool, float]] = deque(maxlen=1)
        self._cuts, self._tracker = CutDetector(), Tracker(planner.layout.footage)
        self._camera: CausalCamera | None = None
        self._aim_camera()
        self._time, self._clock_offset = -inf, 0.0
        self._shown: tuple[Mesh, Pose | None, Verdict] | None = None
        self._easing: _Easing | None = None
        self._ease_next: float | None = None
        #: The people last seen, in the upright frame.
        self.people: Mask | None = None

    @property
    def planner(self) -> Planner:
        """The planner of the mesh last returned."""
        return self._watcher.planner

    @property
    def seen(self) -> Summary:
        """The summary of the current shot so far."""
        return self._watcher.views.seen

    def mesh(self, picture: Picture, time: float) -> Mesh:
        """Return the mesh for a frame, from that frame and earlier ones alone."""
        watched = self._watch(picture, time)
        self._watcher.wait_briefly(watched.time)
        return self._mesh(watched)

    def meshes(self, frames: Iterable[SourceFrame[Frame]]) -> Iterator[tuple[SourceFrame[Frame], Mesh]]:
        """Yield each frame with its mesh, once the frames within the horizon have been read, as far as memory
        allows."""
        waiting: deque[tuple[SourceFrame[Frame], _Watched]] = deque()
        horizon = self._horizon if self._watcher.needs else 0
        for frame in frames:
            waiting.append((frame, latest := self._watch(frame.picture, frame.time)))
            room = max(2, MOST_WAITING // frame.picture.nbytes)
            while waiting and (waiting[0][1].time <= latest.time - horizon or len(waiting) > room):
                oldest, watched = waiting.popleft()
                yield oldest, self._mesh(watched)
        while waiting:
            oldest, watched = waiting.popleft()
            yield oldest, self._mesh(watched)

    def change(self, planner: Planner, picture: Picture, ease: float, screens: bool = False) -> None:
        """Switch to other settings or another lens, keeping the people seen and the camera's path.

        The first view is fitted to a recent `picture` on the caller's thread, so that frames keep flowing on their
        own."""
        watcher = self._watcher_for(planner, self.seen)
        watcher.watch(picture, max(self._time, 0), is_cut=False)
        self._changes.append((watcher, screens, ease))

    def close(self) -> None:
        self._watcher.close()

    def _watcher_for(self, planner: Planner, seen: Summary | None) -> Watcher:
        instruments = Instruments(planner.layout.footage, planner.lens, planner.settings, planner.threads)
        return Watcher(planner, instruments, self._horizon, self._hurried, seen)

    def _adopt(self, watcher: Watcher, screens: bool, ease: float) -> None:
        footage, lens = watcher.planner.layout.footage, watcher.planner.lens
        if lens != self.planner.lens:
            self._screen = ShotScreen.of(footage, lens) if screens else None
        if lens.lens != self.planner.lens.lens or not self._watcher.needs.motion:
            self._tracker = Tracker(footage)
        self._ease_next = ease
        self._shown = self._shown if watcher.planner.layout.size == self.planner.layout.size else None
        self._watcher, self._easing = watcher, None
        self._aim_camera()

    def _aim_camera(self) -> None:
        composer, settings = self.planner.composer, self.planner.settings
        if not self._watcher.needs.camera:
            self._camera = None
        elif self._camera:
            self._camera.change(composer, settings)
        else:
            from streamcorrect.plan.camera.causal import CausalCamera  # SciPy is slow to import

            self._camera = CausalCamera(composer, settings, lambda time: self._watcher.instruments.upright_lens(time))

    def _watch(self, picture: Picture, time: float) -> _Watched:
        """Pass a frame to the cut detector, the tracker and the observer. A time that goes back counts as a cut."""
        if self._changes:
            self._adopt(*self._changes.pop())
        if went_back := time + self._clock_offset < self._time:
            self._clock_offset = self._time + 1 - time
        previous, time = self._time, time + self._clock_offset
        self._time, watcher = time, self._watcher
        if not watcher.needs and not self._screen:
            self._cuts = CutDetector()  # or it would later compare with a stale frame
            return _Watched(time)
        glimpse = picture.reduced(max(1, round((np.prod(picture.size) / _GLIMPSE_PIXELS) ** 0.5)))
        if is_cut := self._cuts.is_cut(glimpse) or went_back:
            watcher.views.add(cut := Cut((previous + time) / 2))
            if self._camera:
                self._camera.add(cut)
        if self._camera:
            lens = watcher.instruments.upright_lens(time)
            tracks = watcher.needs.motion
            self._camera.add(self._tracker(glimpse, time, lens, self.people) if tracks else Motion(time, np.zeros(3)))
        watcher.watch(picture, time, is_cut)
        return _Watched(time, is_cut, self._screen.verdict(picture, time, is_cut) if self._screen else "suits")

    def _mesh(self, frame: _Watched) -> Mesh:
        for observation in self._watcher.due(frame.time):
            self.people = observation.people
            if self._camera:
                self._camera.add(observation)
        geometry, planner = self._watcher.views.geometry(frame.time), self.planner
        if frame.verdict == "another camera":  # it is not straightened, but is still aimed and steadied
            geometry = self._unbent(geometry.lens)
        pose = self._camera.pose(frame.time, geometry) if self._camera else None

        def mesh_at(pose: Pose | None) -> Mesh:
            is_graphics = frame.verdict == "graphics"
            return planner.layout.original if is_graphics else planner.composer.mesh(replace(geometry, pose=pose))

        if self._shown and not frame.is_cut:
            shown, shown_pose, verdict = self._shown
            if seconds := self._ease_next or (_RESUMING if verdict != frame.verdict else None):
                self._easing = _Easing(frame.time, seconds, shown - mesh_at(pose and (shown_pose or pose)))
        mesh = self._eased(mesh_at(pose), frame)
        self._shown, self._ease_next = (mesh, pose, frame.verdict), None
        return mesh

    def _unbent(self, lens: Lens) -> Geometry:
        """Return the geometry that keeps all of the lens's bend."""
        layout = self.planner.layout
        return Geometry(layout.footage.orientation.upright_flow(lens.rays(layout.unchanged)), lens)

    def _eased(self, mesh: Mesh, frame: _Watched) -> Mesh:
        easing, layout = self._easing, self.planner.layout
        if not easing or frame.is_cut or (share := (frame.time - easing.start) / easing.seconds) >= 1:
            self._easing = None
            return mesh
        mesh = eased(mesh + easing.offset, mesh, share)
        return mesh if layout.shows_blank else mesh.clip(0, np.subtract(layout.footage.size, 1))
