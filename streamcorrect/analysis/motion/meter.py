"""Every tracked frame of a recording goes in, and the camera's motion comes out."""

import heapq
from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from streamcorrect.analysis.motion.gyro import Logged, sense
from streamcorrect.analysis.motion.measured import CameraMotion
from streamcorrect.analysis.motion.pace import is_timely
from streamcorrect.analysis.motion.readout import Readout
from streamcorrect.analysis.motion.record import FRAME, Motion, frame_record
from streamcorrect.analysis.motion.shot import LensAt, Seen, shot_motion
from streamcorrect.lens.footage import Footage

_LIVELIEST = 250  # frames of a shot whose points are kept, to find the readout from


class MotionMeter:
    """`lens_at` gives the upright lens, and `readout` is the setting of that name, in milliseconds. A lens profile
    may have `stated` one, as seconds and a direction in the stored frame. That counts where the pictures cannot tell.

    It keeps some 400 bytes of each frame.
    """

    def __init__(
        self,
        footage: Footage,
        lens_at: LensAt,
        readout: Literal["auto"] | float = "auto",
        logs: Sequence[Logged] = (),
        stated: tuple[float, tuple[float, float]] | None = None,
    ) -> None:
        self._footage, self._lens_at, self._logs = footage, lens_at, logs
        self._readout = Readout.given(readout, footage.orientation)
        self._stated = stated and Readout(stated[0], footage.orientation.upright_vectors(np.array(stated[1], float)))
        self._records, self._count = bytearray(), 0
        self._firsts, self._ended = [0], list[Seen]()  # each shot's first frame, and what those before this one showed
        self._lively: list[tuple[float, int, Motion]] = []
        self._recent = deque([np.zeros(3)] * 3, maxlen=3)

    def add(self, motion: Motion, begins_shot: bool = False, record: bytes = b"") -> None:
        """Frames come in order. `record` is the motion's `frame_record`, if that is at hand."""
        if begins_shot and self._count:
            self._ended.append(self._last_shot())
            self._firsts.append(self._count)
            self._lively = []
        if motion.rotation is not None:
            self._recent.append(motion.rotation)
            jerk = float(np.linalg.norm(self._recent[0] - 2 * self._recent[1] + self._recent[2]))
            keep = heapq.heappush if len(self._lively) < _LIVELIEST else heapq.heappushpop
            keep(self._lively, (jerk, self._count - self._firsts[-1], motion))
        self._records += record or frame_record(motion)
        self._count += 1

    def result(self) -> CameraMotion:
        if not self._count:
            return CameraMotion(())
        frames, parts = np.frombuffer(self._records, FRAME), [*self._ended, self._last_shot()]
        times = frames["time"]
        steps = np.concatenate([np.append(part.steps, 0) for part in parts])[:-1]
        at_cuts = np.array(self._firsts[1:], int) - 1
        steps[at_cuts] = np.maximum(np.diff(times)[at_cuts], 1e-3)
        rotations = np.concatenate([part.rotations for part in parts])
        confidence = np.concatenate([part.confidence for part in parts])
        timely = np.append(False, is_timely(times, steps))
        sensed, notes = sense(self._logs, times, rotations, confidence, timely, self._footage.orientation)
        sensed.readout = sensed.readout or self._stated

        # Where one stretch of a log matches on both sides of a cut, it was only a flash or sudden darkness.
        firsts = [first for first in self._firsts if not first or not sensed.is_one_take[first]]
        shots = []
        for first, end in pairwise([*firsts, self._count]):
            own = [part for at, part in zip(self._firsts, parts, strict=True) if first <= at < end]
            readout = max(own, key=lambda part: (part.readout is not None, len(part.steps))).readout
            seen = Seen(steps[first : end - 1], rotations[first:end], confidence[first:end], readout)
            start = float(times[max(first - 1, 0)] + times[first]) / 2
            shots.append(shot_motion(start, frames[first:end], seen, sensed.part(first, end), self._lens_at))
        return CameraMotion(tuple(shots), tuple(notes))

    def _last_shot(self) -> Seen:
        frames = np.frombuffer(self._records, FRAME)[self._firsts[-1] :]
        return Seen.of(frames, self._readout, {index: motion for _, index, motion in self._lively}, self._lens_at)
