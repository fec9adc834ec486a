"""The virtual camera for frames whose future is unknown. It begins uncropped, and crops once there is shake."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf

import numpy as np
from scipy.spatial.transform import Rotation

from streamcorrect.analysis.motion.fields import Shutter
from streamcorrect.analysis.motion.pace import Pace
from streamcorrect.analysis.motion.readout import Readout
from streamcorrect.analysis.motion.record import Motion, confidence_of
from streamcorrect.analysis.records import Cut, Observation, Record
from streamcorrect.arrays import Array
from streamcorrect.lens.model import Lens
from streamcorrect.plan.camera.causal_level import CausalLevel
from streamcorrect.plan.camera.curves import ramp
from streamcorrect.plan.camera.gaze import CausalGaze
from streamcorrect.plan.camera.outline import MOST_CROP, Outline, Room, crop_of
from streamcorrect.plan.camera.reach import Reach
from streamcorrect.plan.camera.spring import Spring
from streamcorrect.plan.camera.subject import Subject
from streamcorrect.plan.camera.swing import Swing
from streamcorrect.plan.camera.wobble import CausalWobble
from streamcorrect.plan.compose import Composer, Geometry
from streamcorrect.plan.pose import Pose
from streamcorrect.settings import Settings

_ZOOMING = 3.5  # radians a second
_SHAKE_CROP = 0.18  # the most that is spent on shake
_WOBBLE_CROP = 0.04  # that leaves room for the shutter and the residual
_FOR_LEVEL = {False: 0.9, True: 0.65}  # the share of the crop that it may take alone, and beside the stabiliser
_HEADROOM = 2.6  # times the crop that shake has lately needed
_ATTACK, _RELEASE = 0.1, 12.0  # seconds in which that rises and falls
_BLANK = 2e-3  # of the view; composing clips so little
_AHEAD = np.eye(3)
_TREMOR = (0.1, 0.3)  # the typical jerk below which stabilising is worth nothing, and above which it is worth all
_JUDGING = 0.7  # seconds
_LONGEST_STEP = 0.25  # seconds
_REMEMBERED = 5.0  # seconds after which no observation of a frame will come


@dataclass(frozen=True, eq=False)
class _Frame:
    motion: Motion
    step: float  # seconds since the one before
    rotation: Array  # in the upright camera's axes
    real: Rotation  # from the upright camera to the world


@dataclass(frozen=True, eq=False)
class _View:
    """Of one frame."""

    outline: Outline
    heading: Array
    real: Rotation  # from the camera's heading to the world
    gaze: Array

    def posed(
        self, virtual: Rotation, crop: float, shutter: Shutter | None = None, residual: Array | None = None
    ) -> tuple[Pose, Room]:
        axes = self.heading @ (self.real.inv() * virtual).as_matrix()
        pose = Pose(axes @ self.gaze @ self.heading.T, crop, shutter, residual)
        room = self.outline.room(
            replace(pose, matrix=pose.matrix[None]), np.array([crop]), axes[None], np.zeros(1, int)
        )
        return pose, Room(room.spare[0], room.slopes[0])


class CausalCamera:
    """Records may run ahead of the poses that are asked for. `lens_at` gives the upright lens."""

    def __init__(self, composer: Composer, settings: Settings, lens_at: Callable[[float], Lens]) -> None:
        self._composer, self._settings, self._lens_at = composer, settings, lens_at
        self._shots = deque([_CausalShot(-inf, composer, settings)])
        self._pick_from = -inf

    def change(self, composer: Composer, settings: Settings) -> None:
        """Go on from the present pose and crop, with another framing or other settings."""
        if settings.follow_at != self._settings.follow_at:
            self._pick_from = -inf
        self._composer, self._settings = composer, settings
        for shot in self._shots:
            shot.change(composer, settings)

    def add(self, record: Record) -> None:
        if isinstance(record, Cut):
            self._shots.append(_CausalShot(record.time, self._composer, self._settings))
        elif isinstance(record, Motion):
            self._shots[-1].move(record)
        elif shot := next((shot for shot in reversed(self._shots) if shot.start <= record.time), None):
            lens, pick = self._lens_at(record.time), self._settings.follow_at
            if pick and record.time >= max(pick[0], self._pick_from):
                shot.subject.pick(record, lens, *pick[1:])
                self._pick_from = inf
            shot.see(record, lens)

    def pose(self, time: float, geometry: Geometry) -> Pose:
        """Once for each frame, in order."""
        while not self._shots[0].waiting:
            self._shots.popleft()
        return self._shots[0].pose(geometry, self._lens_at(time))


class _CausalShot:
    def __init__(self, start: float, composer: Composer, settings: Settings) -> None:
        self.start, self._composer, self._settings = start, composer, settings
        self.subject, self._heading = Subject(composer.layout), composer.layout.heading
        self._recent, self.waiting = deque[_Frame](), deque[_Frame]()
        self._pace, self._swing = Pace(), Swing(Rotation.from_matrix(self._heading))
        self._wobble = CausalWobble(Readout.given(settings.readout, composer.layout.footage.orientation))
        self._gaze, self._level = CausalGaze(), CausalLevel()
        self._crop, self._crop_wanted = Spring(np.zeros(1)), 0.0
        self._jerks, self._worth = deque[float](maxlen=60), 1.0
        self._outlined: tuple[Geometry, Outline] | None = None
        self._most_roll: float | None = None

    def change(self, composer: Composer, settings: Settings) -> None:
        heading = composer.layout.heading
        self._swing.aim(self._heading.T @ heading)
        self._wobble.readout = Readout.given(settings.readout, composer.layout.footage.orientation)
        self.subject.layout = composer.layout
        if not settings.follows:
            self._gaze.let_go()
        self._composer, self._settings, self._heading = composer, settings, heading
        self._outlined = self._most_roll = None

    def move(self, motion: Motion) -> None:
        step = self._pace.step_to(motion.time, motion.rotation)
        frame = _Frame(motion, step, np.zeros(3), Rotation.identity())
        if self._recent:
            # Where it is unsure, the camera is taken to go on as it was, and then as the view does.
            rotation = 0.7 * self._recent[-1].rotation + 0.27 * step * self._heading @ self._swing.velocity
            if motion.rotation is not None:
                rotation = rotation + confidence_of(motion.support) * (motion.rotation - rotation)
            frame = _Frame(motion, step, rotation, self._recent[-1].real * Rotation.from_rotvec(rotation))
            self._level.drift(rotation, step, motion.rotation is not None, motion.parallax)
        self._recent.append(frame)
        self._feel_tremor(step)
        self.waiting.append(frame)
        while self._recent[0].motion.time < motion.time - _REMEMBERED:
            self._recent.popleft()

    def _feel_tremor(self, step: float) -> None:
        """Footage that is smooth already would only be made to lag and catch up, so it is corrected less."""
        if len(self._recent) > 3:
            first, second, third = (self._recent[index].rotation for index in (-3, -2, -1))
            self._jerks.append(float(np.linalg.norm(first - 2 * second + third)) / step**1.5)
            worth = float(ramp(np.median(self._jerks), *_TREMOR))
            self._worth += (worth - self._worth) * min(step / _JUDGING, 1)

    def see(self, observation: Observation, lens: Lens) -> None:
        if observation.down and observation.down.sightings and self._recent:
            frame = min(self._recent, key=lambda frame: abs(frame.motion.time - observation.time))
            self._level.see(observation.down, frame.real)
        if self._settings.follows and (sighting := self.subject.sighting(observation, lens)):
            self._gaze.see(sighting)

    def pose(self, geometry: Geometry, lens: Lens) -> Pose:
        settings, heading, crop = self._settings, self._heading, float(self._crop.value[0])
        rate = sum(frame.rotation for frame in self.waiting) @ heading / np.sum([frame.step for frame in self.waiting])
        frame = self.waiting.popleft()
        step, real = min(frame.step, _LONGEST_STEP), frame.real * Rotation.from_matrix(heading)
        outline, (gaze, sight) = self._outline(geometry), self._looking(lens, step)
        view = _View(outline, heading, real, gaze)
        can_crop, most = not self._composer.layout.shows_blank, crop_of(settings.max_crop) * settings.tracks_camera

        if self._most_roll is None:
            self._most_roll = outline.most_roll(_FOR_LEVEL[settings.stabilises] * most, heading)
        self._level.advance(real, sight, step, self._most_roll * settings.levels)
        plain = self._level.levelled(real, sight)
        pose, room = view.posed(plain, crop)
        needed = bare = max(crop + float(room.shortfall), 0)
        for_gaze = 0 if gaze is _AHEAD else max(crop + float(view.posed(real, crop)[1].shortfall), 0)
        limit = can_crop * min(1 - (1 - for_gaze) * (1 - most), MOST_CROP)

        if settings.stabilises:
            self._swing.move(plain, rate, step, settings)
            self._swing.pose = self._level.drawn(self._swing.pose, plain, sight, step)
            share = float(np.clip((crop - bare) / _WOBBLE_CROP, 0, 1)) if can_crop else 1
            wobble = self._wobble.next(frame.motion, frame.step, lens, share)
            wanted = view.posed(self._swing.pose, crop, *wobble)[1]
            needed = bare + self._worth * (crop + float(wanted.shortfall) - bare)
            for_shake = float(np.clip(limit - bare, 0, _SHAKE_CROP)) if can_crop else _SHAKE_CROP
            turn = (plain.inv() * self._swing.confined(plain, wanted, crop - bare, for_shake)).as_rotvec()
            steadied = view.posed(plain * Rotation.from_rotvec(self._worth * turn), crop, *wobble)
            if crop + steadied[1].shortfall < max(limit, crop) + _BLANK:  # or the crop has no room to undo this jolt
                pose, room = steadied
        else:
            self._swing.rest(plain)
        shown = float(np.clip(crop + room.shortfall, crop, max(limit, crop)))
        pose = replace(pose, crop=shown) if shown > crop + _BLANK / 10 else pose
        self._recrop(pose.crop, bare, needed, limit, step)
        return pose

    def _looking(self, lens: Lens, step: float) -> tuple[Array, Array]:
        """From the view to the virtual camera: the whole matrix, and the part of it that is a rotation."""
        if not (looking := self._gaze.advance(step)).any():
            return _AHEAD, _AHEAD
        reach = Reach.of(self._composer.layout, lens)
        gaze = reach.matrices(looking[None])[0]
        return gaze, _AHEAD if reach.slides else gaze

    def _outline(self, geometry: Geometry) -> Outline:
        last = self._outlined
        if not last or last[0].rays is not geometry.rays or last[0].lens is not geometry.lens:
            last = self._outlined = geometry, Outline.of(self._composer, geometry)
        return last[1]

    def _recrop(self, shown: float, bare: float, needed: float, limit: float, step: float) -> None:
        """Levelling and following need a `bare` crop, and with the shake it is the `needed` one."""
        wanted = 1.1 * bare + float(np.clip(_HEADROOM * (needed - bare), 0, _SHAKE_CROP))
        if not self._settings.follows and not any(frame.rotation.any() for frame in self._recent):
            wanted = max(needed, 0)
        pace = _ATTACK if wanted > self._crop_wanted else _RELEASE
        self._crop_wanted += (wanted - self._crop_wanted) * min(step / pace, 1)
        if shown > self._crop.value[0]:
            self._crop.value, self._crop_wanted = np.array([shown]), max(self._crop_wanted, shown)
        self._crop_wanted = min(self._crop_wanted, limit)
        self._crop.value = self._crop.toward(self._crop_wanted, _ZOOMING, step).clip(0, max(limit, shown))
