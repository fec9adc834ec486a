"""A shot's path is checked against what was measured, and weakened wherever it would make the picture worse."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from streamcorrect.analysis.motion.rotation import lengths
from streamcorrect.arrays import Array
from streamcorrect.plan.camera.curves import floor, smoothed
from streamcorrect.plan.camera.level import Level, wrapped
from streamcorrect.plan.camera.rig import Rig, rotations_of

_BLANK = 5e-4  # of the view; composing clips so little unseen
_FURTHER_CROP = 0.01  # that may make up for what the path missed
_SHAKIER, _UNSEEN_SHAKE = 1.1, 3e-4  # times the real camera's second difference, and radians of it
_FARTHER = np.radians(1)
_STRETCH, _EASING = 0.5, 1.0  # seconds
_SHARES = (0.85, 0.7, 0.5, 0.5, 0.3, 0)  # of what is left, at each try

_TOO_TIGHT = "Corrected less where more would have needed too much crop"
_TOO_SHAKY = "Corrected less where it would have added shake"
_TOO_TILTED = "Corrected less where it would have tilted the horizon"


@dataclass(frozen=True, eq=False)
class Checked:
    rig: Rig
    turns: Rotation
    crops: Array
    held_back: tuple[str, ...] = ()


def checked(rig: Rig, turns: Rotation, crops: Array, limits: Array, level: Level | None) -> Checked:
    """With no blank, a crop within its `limits`, no more shake than the camera had, and a horizon no farther off."""
    notes: list[str] = []
    limits = np.minimum(limits, crops + _FURTHER_CROP)
    for share in (*_SHARES, None):
        shortfall = rig.shortfall(turns, crops)
        faults = {
            _TOO_TIGHT: crops + shortfall > limits + _BLANK,
            _TOO_SHAKY: _is_shakier(rig, turns),
            _TOO_TILTED: _is_more_tilted(rig, turns, level),
        }
        failed = np.any(list(faults.values()), axis=0)
        if share is None or not failed.any():
            break
        if share < _SHARES[0]:  # the first step is too slight to mention
            notes += [note for note, frames in faults.items() if frames.any()]
        shares = floor(np.where(failed, share, 1.0), _EASING / rig.period)
        rig, turns = (
            replace(rig, wobble=rig.wobble.scaled(shares)),
            Rotation.from_rotvec(turns.as_rotvec() * shares[:, None]),
        )
    crops = np.minimum(crops + max(shortfall.max(), 0), limits)  # all alike, or a camera at rest would seem to zoom
    return Checked(rig, turns, crops, tuple(dict.fromkeys(notes)))


def _is_shakier(rig: Rig, turns: Rotation) -> Array:
    if len(rig.times) < 3:
        return np.zeros(len(rig.times), bool)

    def shake(poses: Rotation) -> Array:
        rates = rotations_of(poses) / rig.steps[:, None]
        jolts = np.pad(lengths(np.diff(rates, axis=0)) * rig.period, 1)
        return np.sqrt(smoothed(jolts**2, _STRETCH / rig.period))

    return shake(rig.real * turns) > _SHAKIER * shake(rig.real) + _UNSEEN_SHAKE


def _is_more_tilted(rig: Rig, turns: Rotation, level: Level | None) -> Array:
    if not level:
        return np.zeros(len(rig.times), bool)
    before, after = (level.tilt_of(poses)[0] for poses in (rig.real, rig.real * turns))
    farther = np.abs(level.tilts + wrapped(after - before)) - np.abs(level.tilts)
    return smoothed(level.shares * farther, 2 * _STRETCH / rig.period) > _FARTHER
