"""The virtual camera for frames whose future is unknown. It begins uncropped, and crops once there is shake."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf

import numpy as np
from scipy.spatial.transform import Rotation

from streamcorrect.analysis.motion.pace import Pace
from streamcorrect.analysis.motion.readout import Readout
from streamcorrect.analysis.motion.record import Motion
from streamcorrect.analysis.records import Cut, Observation, Record
from streamcorrect.arrays import Array
from streamcorrect.lens.model import Lens
from streamcorrect.plan.camera.gaze import CausalGaze
from streamcorrect.plan.camera.level import CausalLevel
from streamcorrect.plan.camera.outline import MOST_CROP, Outline, shortfall
from streamcorrect.plan.camera.spring import Spring
from streamcorrect.plan.camera.subject import Subject
from streamcorrect.plan.camera.swing import SHAKE_CROP, Swing
from streamcorrect.plan.camera.wobble import Wobble
from streamcorrect.plan.compose import Composer, Geometry
from streamcorrect.plan.pose import Pose
from streamcorrect.settings import Settings

_ZOOMING = 3.5  # radians a second
_WOBBLE_CROP = 0.04  # that leaves room for the shutter and the residual
_HEADROOM = 2.0  # times the crop that shake has lately needed
_ATTACK, _RELEASE = 0.1, 12.0  # seconds in which that rises and falls
_LONGEST_STEP = 0.25  # seconds
_REMEMBERED = 5.0  # seconds after which no look at a frame will come


@dataclass(frozen=True, eq=False)
class _Frame:
    motion: Motion
    step: float  # seconds since the one before
    turn: Array
    real: Rotation  # from the camera's heading to the world


class CausalCamera:
    """Records may run ahead of the poses that are asked for. `lens_at` gives the upright lens."""

    def __init__(self, composer: Composer, settings: Settings, lens_at: Callable[[float], Lens]) -> None:
        self._composer, self._settings, self._lens_at = composer, settings, lens_at
        self._shots = deque([_CausalShot(-inf, composer, settings)])

    def change(self, composer: Composer, settings: Settings) -> None:
        """Go on from the present pose, with another framing or other settings."""
        self._composer, self._settings = composer, settings
        for shot in self._shots:
            shot.change(composer, settings)

    def add(self, record: Record) -> None:
        if isinstance(record, Cut):
            self._shots.append(_CausalShot(record.time, self._composer, self._settings))
        elif isinstance(record, Motion):
            self._shots[-1].move(record)
        elif shot := next((shot for shot in reversed(self._shots) if shot.start <= record.time), None):
            shot.see(record, self._lens_at(record.time))

    def pose(self, time: float, geometry: Geometry) -> Pose:
        """Once for each frame, in order."""
        while not self._shots[0].waiting:
            self._shots.popleft()
        return self._shots[0].pose(geometry, self._lens_at(time))


class _CausalShot:
    def __init__(self, start: float, composer: Composer, settings: Settings) -> None:
        layout = composer.layout
        self.start, self._settings, self._heading = start, settings, layout.heading
        self._outline, self._subject = Outline(composer), Subject(layout)
        self._recent, self.waiting = deque[_Frame](), deque[_Frame]()
        self._pace = Pace()
        self._swing = Swing(Rotation.from_matrix(self._heading), settings)
        self._wobble = Wobble(Readout.given(settings.readout, layout.footage.orientation))
        self._gaze, self._level = CausalGaze(), CausalLevel()
        self._crop, self._crop_wanted = Spring(np.zeros(1)), 0.0

    def change(self, composer: Composer, settings: Settings) -> None:
        self._settings = self._swing.settings = settings
        self._outline = Outline(composer)

    @property
    def _is_fixed(self) -> bool:
        return not any(frame.turn.any() for frame in self._recent)

    def move(self, motion: Motion) -> None:
        step = self._pace.step_to(motion.time)
        frame = _Frame(motion, step, np.zeros(3), self._swing.pose)
        if self._recent:
            last = self._recent[-1]
            # Unseen, the camera is taken to go as the view does, so that nothing is corrected.
            turn = 0.9 * step * self._swing.velocity if motion.turn is None else motion.turn @ self._heading
            frame = _Frame(motion, step, turn, last.real * Rotation.from_rotvec(turn))
        self._recent.append(frame)
        self.waiting.append(frame)
        while self._recent[0].motion.time < motion.time - _REMEMBERED:
            self._recent.popleft()

    def see(self, observation: Observation, lens: Lens) -> None:
        if observation.down and observation.down.lines is not None:
            frame = min(self._recent, key=lambda frame: abs(frame.motion.time - observation.time))
            self._level.see(frame.real.apply(observation.down.lines @ self._heading), self._is_fixed)
        if self._settings.follow and (sighting := self._subject.sighting(observation, lens)):
            self._gaze.see(sighting)

    def pose(self, geometry: Geometry, lens: Lens) -> Pose:
        is_stabilised, crop = self._settings.stabilise != "off", float(self._crop.value[0])
        rate = sum(frame.turn for frame in self.waiting) / np.sum([frame.step for frame in self.waiting])
        frame = self.waiting.popleft()
        step = min(frame.step, _LONGEST_STEP)
        gaze = self._gaze.advance(step)
        self._level.advance(self._swing.pose if is_stabilised else frame.real, step)
        plain = self._level.levelled(frame.real, gaze)
        to_camera, from_view = self._heading @ frame.real.as_matrix().T, gaze.as_matrix() @ self._heading.T

        pose = Pose(to_camera @ plain.as_matrix() @ from_view, crop)
        needed = bare = max(self._outline.crop_needed(geometry, pose), 0)
        if is_stabilised:
            self._swing.move(plain, rate, step)
            self._swing.pose = self._level.levelled(self._swing.pose, gaze)
            share = float(np.clip((crop - bare) / _WOBBLE_CROP, 0, 1)) if self._outline.can_crop else 1
            wobble = self._wobble.next(frame.motion, frame.step, lens, share)
            pose = Pose(to_camera @ self._swing.pose.as_matrix() @ from_view, crop, *wobble)
            room, slopes = self._outline.room(geometry, pose, from_view.T)
            needed = crop + float(shortfall(room, slopes))
            shown = self._swing.confined(plain, room, slopes, crop - bare)
            pose = replace(pose, rotation=to_camera @ shown.as_matrix() @ from_view)
        pose = self._outline.fitted(geometry, pose)
        if self._outline.can_crop:
            self._recrop(pose.crop, bare, needed, step)
        return pose

    def _recrop(self, shown: float, bare: float, needed: float, step: float) -> None:
        """Levelling and following need a `bare` crop, and with the shake it is the `needed` one."""
        wanted = 1.1 * bare + float(np.clip(_HEADROOM * (needed - bare), 0, SHAKE_CROP))
        if self._is_fixed and not self._settings.follow:
            wanted = max(needed, 0)
        pace = _ATTACK if wanted > self._crop_wanted else _RELEASE
        self._crop_wanted += (wanted - self._crop_wanted) * min(step / pace, 1)
        if shown > self._crop.value[0]:
            self._crop.value, self._crop_wanted = np.array([shown]), max(self._crop_wanted, shown)
        self._crop.value = self._crop.toward(self._crop_wanted, _ZOOMING, step).clip(0, MOST_CROP)
