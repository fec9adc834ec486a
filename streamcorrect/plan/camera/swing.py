"""A steady path with no sight of the future: the view hangs from the real camera on a spring."""

import numpy as np
from scipy.spatial.transform import Rotation

from streamcorrect.arrays import Array
from streamcorrect.plan.camera.outline import Room
from streamcorrect.plan.camera.spring import Spring
from streamcorrect.settings import Settings

_LOOSE, _TAUT = 1.6, 5.0  # radians a second: at a smoothness of 1, and what is added as the room runs out
_PAN_SHARE = 0.4  # of that frequency, at which a pan is taken up; any faster, and the view would swing with a sway
_LAG_TIME = 0.3  # seconds over which shake cancels, and leaves what the view lags by
_HELD = 0.6  # of the room, within which a locked view does not move
_CUSHION = 0.25  # of the room, over which the view eases into the frame's edge; a hard stop would jolt


class Swing:
    def __init__(self, pose: Rotation) -> None:
        #: From the virtual camera to the world.
        self.pose = pose
        self.velocity, self._pan, self._lag = np.zeros(3), np.zeros(3), np.zeros(3)
        self._strain = 0.0  # the share of the room for shake that the lag takes up

    def aim(self, turn: Array) -> None:
        """The heading has changed by this matrix, from the new one's axes to the old one's."""
        self.pose = self.pose * Rotation.from_matrix(turn)
        self.velocity, self._pan, self._lag = (vector @ turn for vector in (self.velocity, self._pan, self._lag))

    def rest(self, real: Rotation) -> None:
        """While the stabiliser is off, so that it can start from the real camera."""
        self.pose = real
        self.velocity, self._pan, self._lag = np.zeros((3, 3))

    def move(self, real: Rotation, rate: Array, step: float, settings: Settings) -> None:
        """The spring is damped against the pan and not against rest, so a steady pan leaves no lag."""
        offset = (real.inv() * self.pose).as_rotvec()
        self._lag += (offset - self._lag) * min(step / _LAG_TIME, 1)
        if settings.stabilise == "locked":
            frequency, target = _TAUT, offset * min(1, (1 - self._strain) / (1 - _HELD))
        else:
            frequency, target = _LOOSE / settings.smoothness + _TAUT * self._strain**2, np.zeros(3)
            self._pan += (rate - self._pan) * (1 - np.exp(-frequency * _PAN_SHARE * step))
        spring = Spring(offset + self._pan * step, self.velocity - self._pan)
        self.pose = self.pose * Rotation.from_rotvec(spring.toward(target, frequency, step) - offset)
        self.velocity = self._pan + spring.velocity

    def confined(self, real: Rotation, room: Room, crop: float, most: float) -> Rotation:
        """The pose to show, given the room that there is with `crop` spent on shake. The path itself need only stay
        within the `most` that may be spent."""
        shaken, (spare, slopes) = (real.inv() * self.pose).as_rotvec() - self._lag, room
        self._strain = float(np.clip((crop + room.after(-shaken).shortfall) / max(most, 1e-3), 0, 1))
        cushion = np.maximum(_CUSHION * crop * slopes[:, 3], 1e-9)
        eased = -np.square(cushion - spare) / (4 * cushion)
        cushioned = np.select([spare < -cushion, spare < cushion], [spare, eased], spare - cushion)
        shown = self.pose * _least_turn(cushioned, slopes)
        self.pose = self.pose * _least_turn(spare + (most - crop) * slopes[:, 3], slopes)
        return shown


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
