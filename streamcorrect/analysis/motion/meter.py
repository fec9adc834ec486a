"""Every frame of a recording goes in, and the camera's motion comes out."""

from collections.abc import Callable, Sequence
from typing import Literal

from streamcorrect.analysis.motion.measured import CameraMotion
from streamcorrect.analysis.motion.readout import Readout
from streamcorrect.analysis.motion.record import Motion
from streamcorrect.analysis.motion.shot import Logged, ShotResolver
from streamcorrect.analysis.motion.tracker import Tracker
from streamcorrect.arrays import Mask
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.model import Lens
from streamcorrect.media.picture import Picture


class MotionMeter:
    """`lens_at` gives the upright lens, and `readout` is the setting of that name, in milliseconds."""

    def __init__(
        self,
        footage: Footage,
        lens_at: Callable[[float], Lens],
        readout: Literal["auto"] | float = "auto",
        logs: Sequence[Logged] = (),
    ) -> None:
        self._lens_at, self._logs, self._orientation = lens_at, logs, footage.orientation
        self._readout = Readout.given(readout, footage.orientation)
        self._tracker = Tracker(footage)
        self._shots: list[tuple[float, list[Motion]]] = []

    def add(self, picture: Picture, time: float, people: Mask | None = None, begins_shot: bool = False) -> None:
        """Frames come in order. `people` are those last seen, in the upright frame."""
        self.add_motion(self._tracker(picture, time, self._lens_at(time), people), begins_shot)

    def add_motion(self, motion: Motion, begins_shot: bool = False) -> None:
        """For a frame that has been tracked already."""
        if not self._shots:
            self._shots.append((motion.time, []))
        elif begins_shot:
            self._shots.append(((self._shots[-1][1][-1].time + motion.time) / 2, []))
        self._shots[-1][1].append(motion)

    def result(self) -> CameraMotion:
        notes: list[str] = []
        if self._logs:
            whole = self._resolved([motion for _, motions in self._shots for motion in motions], self._logs)
            if whole.gyro or len(self._shots) == 1:
                return CameraMotion((whole.measured(self._shots[0][0]),), tuple(whole.notes))
            notes = whole.notes
        shots = tuple(self._resolved(motions, ()).measured(start) for start, motions in self._shots)
        return CameraMotion(shots, tuple(notes))

    def _resolved(self, motions: Sequence[Motion], logs: Sequence[Logged]) -> ShotResolver:
        return ShotResolver(motions, self._lens_at, self._orientation, self._readout, logs)
