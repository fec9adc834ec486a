"""The virtual camera for frames whose future is unknown. It hangs on springs, and crops once there is shake."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf

import numpy as np
from scipy.spatial.transform import Rotation

from streamcorrect.arrays import Array, Rays
from streamcorrect.lens.model import Lens
from streamcorrect.observe.records import SHORTEST_STEP, Cut, Motion, Observation, Record
from streamcorrect.plan.camera import residual
from streamcorrect.plan.camera.gaze import gaze_rotation
from streamcorrect.plan.camera.level import STRAY, tilt
from streamcorrect.plan.camera.outline import MOST_CROP, Outline, shortfall
from streamcorrect.plan.camera.readout import Readout
from streamcorrect.plan.camera.subject import Sighting, Subject
from streamcorrect.plan.compose import Composer, Geometry
from streamcorrect.plan.pose import MOMENTS, Pose, Shutter
from streamcorrect.settings import Settings
from streamcorrect.warp.mesh import to_pixels

# Springs' natural frequencies, in radians a second.
_PATH, _TAUT = 1.6, 5.0  # at a smoothness of 1; and what is added as the room runs out
_GAZE, _CROP, _LEVEL = 4.5, 3.0, 2.0
_SHAKE_CROP = 0.18  # the most that is spent on shake
_WOBBLE_CROP = 0.04  # that leaves room for the shutter and the residual
_LAG_TIME = 0.3  # seconds over which shake cancels, and leaves what the view lags by
_PAN_SHARE = 0.4  # of the frequency of the path, at which it takes up a pan; any faster, and it would swing with a sway
_HEADROOM = 1.5  # times the crop that shake has lately needed
_ATTACK, _RELEASE = 0.25, 12.0  # seconds in which that rises and falls
_DOWN_MEMORY = 0.8  # of its weight, from one look to the next
_LONGEST_STEP = 0.25  # seconds
_REMEMBERED = 5.0  # seconds after which no look at a frame will come


@dataclass
class _Spring:
    """Critically damped, and exact for any step."""

    value: Array
    velocity: Array | float = 0.0

    def toward(self, target: Array | float, frequency: Array | float, step: float) -> Array:
        offset, decay = self.value - target, np.exp(-frequency * step)
        lead = (self.velocity + frequency * offset) * step
        self.value, self.velocity = target + (offset + lead) * decay, (self.velocity - frequency * lead) * decay
        return self.value


@dataclass(frozen=True, eq=False)
class _Frame:
    motion: Motion
    step: float  # seconds since the one before
    turn: Array
    real: Rotation  # from the camera's heading to the world


class OpenCamera:
    """Records may run ahead of the poses that are asked for. `lens_at` gives the upright lens."""

    def __init__(self, composer: Composer, settings: Settings, lens_at: Callable[[float], Lens]) -> None:
        self._begun = lambda start: _OpenShot(start, composer, settings)
        self._lens_at, self._shots = lens_at, deque([self._begun(-inf)])

    def add(self, record: Record) -> None:
        if isinstance(record, Cut):
            self._shots.append(self._begun(record.time))
        elif isinstance(record, Motion):
            self._shots[-1].move(record)
        elif shot := next((shot for shot in reversed(self._shots) if shot.start <= record.time), None):
            shot.see(record, self._lens_at(record.time))

    def pose(self, time: float, geometry: Geometry) -> Pose:
        """Once for each frame, in order."""
        while len(self._shots) > 1 and self._shots[1].start <= time:
            self._shots.popleft()
        return self._shots[0].pose(geometry, self._lens_at(time))


class _OpenShot:
    def __init__(self, start: float, composer: Composer, settings: Settings) -> None:
        self.start, self._settings, self._layout = start, settings, composer.layout
        self._outline, self._subject = Outline(composer), Subject(composer.layout)
        self._heading = Rotation.from_matrix(self._layout.heading)
        self._recent, self._waiting = deque[_Frame](), deque[_Frame]()
        self._shown: _Frame | None = None

        self._virtual, self._velocity, self._pan = self._heading, np.zeros(3), np.zeros(3)
        self._lag, self._strain = np.zeros(3), 0.0  # and the share of the room for shake that it takes up
        self._crop, self._crop_wanted = _Spring(np.zeros(1)), 0.0
        self._gaze, self._gaze_wanted = _Spring(np.zeros(2)), np.zeros(2)
        self._has_subject = False
        self._down_seen, self._down = np.zeros(3), _Spring(np.zeros(3))
        self._residual, self._rolled = _Spring(residual.NO_KINK), deque([np.zeros(3)] * 2, 2)

    def move(self, motion: Motion) -> None:
        frame = _Frame(motion, SHORTEST_STEP, np.zeros(3), self._heading)
        if self._recent:
            last = self._recent[-1]
            step = max(motion.time - last.motion.time, SHORTEST_STEP)
            # Unseen, the camera is taken to go as the view does, so that nothing is corrected.
            turn = 0.9 * step * self._velocity if motion.turn is None else motion.turn @ self._layout.heading
            frame = _Frame(motion, step, turn, last.real * Rotation.from_rotvec(turn))
        self._recent.append(frame)
        self._waiting.append(frame)
        while self._recent[0].motion.time < motion.time - _REMEMBERED:
            self._recent.popleft()

    def see(self, observation: Observation, lens: Lens) -> None:
        if observation.down is not None:
            frame = min(self._recent, key=lambda frame: abs(frame.motion.time - observation.time))
            self._see_down(frame.real.apply(observation.down @ self._layout.heading))
        if self._settings.follow and (sighting := self._subject.sighting(observation, lens)):
            self._see_subject(sighting)

    def pose(self, geometry: Geometry, lens: Lens) -> Pose:
        frame, heading = self._waiting.popleft(), self._layout.heading
        step, crop = min(frame.step, _LONGEST_STEP), float(self._crop.value[0])
        gaze = gaze_rotation(self._gaze.toward(self._gaze_wanted, _GAZE, step))
        plain = self._levelled(frame.real, gaze, step)
        to_camera, from_view = heading @ frame.real.as_matrix().T, gaze.as_matrix() @ heading.T

        pose = Pose(to_camera @ plain.as_matrix() @ from_view, crop)
        needed = bare = max(self._outline.crop_needed(geometry, pose), 0)
        if self._settings.stabilise != "off":
            self._swing(plain, gaze, step)
            share = np.clip((crop - bare) / _WOBBLE_CROP, 0, 1) if self._outline.can_crop else 1
            shutter, left = self._shutter_and_residual(frame, lens)
            shutter = shutter and replace(shutter, turns=share * shutter.turns)
            pose = Pose(to_camera @ self._virtual.as_matrix() @ from_view, crop, shutter, share * left)
            room, slopes = self._outline.room(geometry, pose, from_view.T)
            needed = crop + float(shortfall(room, slopes))
            offset = (plain.inv() * self._virtual).as_rotvec()
            self._lag += (offset - self._lag) * min(step / _LAG_TIME, 1)
            lagging = crop + shortfall(room + slopes[:, :3] @ (self._lag - offset), slopes)
            self._strain = float(np.clip((lagging - bare) / _SHAKE_CROP, 0, 1))

            # The path stays within the most crop that there may be, and what is shown within the crop so far.
            shown = self._virtual * _least_turn(room, slopes)
            self._virtual = self._virtual * _least_turn(room + (bare + _SHAKE_CROP - crop) * slopes[:, 3], slopes)
            pose = replace(pose, rotation=to_camera @ shown.as_matrix() @ from_view)
        pose = self._outline.fitted(geometry, pose)
        self._recrop(pose.crop, bare, needed, step)
        self._shown = frame
        return pose

    def _see_down(self, down: Rays) -> None:
        if self._down_seen.any():
            apart = np.linalg.norm(down / np.linalg.norm(down) - self._down_seen / np.linalg.norm(self._down_seen))
            down = down / (1 + (apart / STRAY) ** 2)
            if not any(frame.turn.any() for frame in self._recent) and apart < STRAY:
                return  # a fixed camera's horizon must not wander
        self._down_seen = _DOWN_MEMORY * self._down_seen + down

    def _see_subject(self, sighting: Sighting) -> None:
        strayed = np.abs(sighting.gaze - self._gaze_wanted) > sighting.slack
        is_walking = np.abs(self._gaze.velocity) > sighting.slack / 2
        lead = (sighting.gaze - self._gaze_wanted).clip(-sighting.slack, sighting.slack) * (strayed & is_walking)
        wanted = np.where(strayed | is_walking | (not self._has_subject), sighting.gaze + lead, self._gaze_wanted)
        self._gaze_wanted, self._has_subject = wanted.clip(*sighting.bounds), True
        if not self._shown:
            self._gaze.value = self._gaze_wanted

    def _levelled(self, real: Rotation, gaze: Rotation, step: float) -> Rotation:
        """When down is first found after the shot has begun, the view eases over to it."""
        if not self._down_seen.any():
            return real
        down = self._down_seen / np.linalg.norm(self._down_seen)
        if not self._down.value.any():
            self._down.value = self._virtual_down(real) if self._shown else down
        self._down.toward(down, _LEVEL, step)
        levelled = self._rolled_level(real, gaze)
        self._virtual = self._virtual if self._shown else levelled
        return levelled

    def _virtual_down(self, real: Rotation) -> Rays:
        return (real if self._settings.stabilise == "off" else self._virtual).apply([0, 1, 0])

    def _rolled_level(self, body: Rotation, gaze: Rotation) -> Rotation:
        roll, _, matters = tilt((body * gaze).inv().apply(self._down.value))
        return body * Rotation.from_rotvec(-roll * matters * gaze.apply([0, 0, 1]))

    def _swing(self, plain: Rotation, gaze: Rotation, step: float) -> None:
        """The spring is damped against the pan and not against rest, so a steady pan leaves no lag."""
        strain = self._strain
        frequency = _PATH / self._settings.smoothness + _TAUT * strain**2
        offset = (plain.inv() * self._virtual).as_rotvec()
        if self._settings.stabilise == "locked":
            frequency, target = _TAUT, offset * min(1, 2.5 - 2.5 * strain)
        else:
            ahead = self._waiting or [self._recent[-1]]
            rate = sum(frame.turn for frame in ahead) / sum(frame.step for frame in ahead)
            self._pan += (rate - self._pan) * (1 - np.exp(-frequency * _PAN_SHARE * step))
            target = np.zeros(3)
        offset = offset + self._pan * step
        spring = _Spring(offset, self._velocity - self._pan)
        move = spring.toward(target, frequency, step) - offset + self._pan * step
        self._velocity = self._pan + spring.velocity
        self._virtual = self._virtual * Rotation.from_rotvec(move)
        if self._down.value.any():
            self._virtual = self._rolled_level(self._virtual, gaze)

    def _shutter_and_residual(self, frame: _Frame, lens: Lens) -> tuple[Shutter | None, Array]:
        """A frame's own rate cannot be known until the next has come, so the residual takes what is missed of it."""
        places, kinks = frame.motion.places_and_kinks()
        shutter, before = None, self._shown.step if self._shown else frame.step
        if self._settings.readout != "auto":
            readout = Readout.down_the_sensor(self._settings.readout / 1000, self._layout.footage.orientation)
            rolled = readout.seconds * frame.turn @ self._layout.heading.T / frame.step
            shutter = Shutter(readout.direction, np.outer(MOMENTS, rolled))
            kink = (rolled - self._rolled[1]) / frame.step - (self._rolled[1] - self._rolled[0]) / before
            turns = Shutter(readout.direction, np.outer(MOMENTS, kink)).turns_at(places)
            kinks = kinks + np.cross(turns, lens.rays(to_pixels(places, lens.size)))
            self._rolled.append(rolled)
        if self._shown and self._shown.step > SHORTEST_STEP:  # or the kinks reach back over a cut
            self._residual.velocity = self._residual.velocity + residual.kink_field(places, kinks)
        return shutter, residual.bounded(self._residual.toward(0, 0.5 / residual.QUICK, frame.step), lens)

    def _recrop(self, crop: float, bare: float, needed: float, step: float) -> None:
        if not self._outline.can_crop:
            return
        wanted = min(1.1 * bare + np.clip(_HEADROOM * (needed - bare), 0, _SHAKE_CROP), MOST_CROP)
        if not any(frame.turn.any() for frame in self._recent) and not self._settings.follow:
            wanted = max(needed, 0)
        self._crop_wanted += (wanted - self._crop_wanted) * step / (_ATTACK if wanted > self._crop_wanted else _RELEASE)
        self._crop_wanted = max(self._crop_wanted, crop if crop > self._crop.value[0] else 0)
        self._crop.value = np.array([crop])
        self._crop.value = self._crop.toward(self._crop_wanted, _CROP, step).clip(0, MOST_CROP)


def _least_turn(room: Array, slopes: Array) -> Rotation:
    """That leaves no blank; or where none can, about the least."""
    turn, short = np.zeros(3), np.zeros(len(room), bool)
    for _ in range(6):
        gaps = np.where(short, 0, room + slopes[:, :3] @ turn)
        if gaps.min() >= 0:
            break
        short[gaps.argmin()] = True
        normals = slopes[short, :3]
        turn = np.linalg.solve(normals.T @ normals + 1e-3 * np.eye(3), -normals.T @ room[short])
    return Rotation.from_rotvec(turn)
