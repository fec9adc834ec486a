"""How far to level each frame: fully where down is sure, and less where it is not, or where level has no meaning."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from streamcorrect.arrays import Array, Rays
from streamcorrect.plan.camera.curves import floor, ramp, smoothed
from streamcorrect.plan.camera.down import Downs, unit

_STEEP = np.radians([58, 75])  # between these pitches, level loses its meaning
_DELIBERATE = np.radians([32, 45])  # and between these rolls, the camera is taken to be rolled on purpose
_SURE, _HOPELESS = np.radians([0.6, 1.2]), np.radians([5, 8])  # spreads of the roll
_NEARLY = np.radians(1.5)  # a view that is level to within this needs no note
_SIGNIFICANT = (2.0, 3.0)  # spreads; a roll that is no larger may be only an error
_MOUNTED = np.radians(20)  # within which a camera is taken to be mounted on its side, or upside down
_EASING, _TYPICAL = 1.2, 1.5  # seconds
_NOTICED = 0.15  # of a shot's frames

NOT_LEVELLED = "Not levelled where neither gravity nor the picture showed surely which way is down"
_LOOKS_STEEPLY = "Levelling eased off where the camera looks nearly straight up or down"
_ROLLED = "Levelling eased off where the camera rolls far over, which it follows"
_CROP_BOUND = "Levelled only in part where more would have passed --max-crop"
_MOUNTS = {
    1: "The camera was on its side, so it was squared up as it lay; --aim 0,0,-90 turns it upright",
    -1: "The camera was on its side, so it was squared up as it lay; --aim 0,0,90 turns it upright",
    2: "The camera was upside down, so it was squared up as it hung; --aim 0,0,180 turns it upright",
}


@dataclass(frozen=True, eq=False)
class Level:
    """Arrays have a row for each frame."""

    downs: Rays  # in the world
    sights: Array  # (n, 3, 3): the rotation from the view to the virtual camera
    rolls: Array  # from level, that the view is to have
    corrections: Array  # the roll that is taken from the real camera's
    shares: Array  # how fully it is levelled
    tilts: Array  # the real camera's roll from level, or from the quarter turn at which it was mounted

    @property
    def axes(self) -> Rays:
        return self.sights[:, :, 2]

    @property
    def turns(self) -> Rotation:
        return Rotation.from_rotvec(-self.corrections[:, None] * self.axes)

    def tilt_of(self, poses: Rotation) -> tuple[Array, Array]:
        """The view's `tilt` under these poses."""
        return tilt((self.downs[:, None] @ poses.as_matrix() @ self.sights)[:, 0])

    def part(self, frames: slice) -> "Level":
        return Level(*(array[frames] for array in vars(self).values()))


def plan_level(
    downs: Downs, real: Rotation, sights: Array, period: float, most: float, aimed_roll: float
) -> tuple[Level | None, list[str]]:
    """And what was held back. The crop allows a correction of at `most` so many radians."""
    seen = (downs.rays[:, None] @ real.as_matrix() @ sights)[:, 0]
    flatness = np.hypot(seen[:, 0], seen[:, 1])
    rolls, spreads = tilt(seen)[0], downs.spreads / np.maximum(flatness, 1e-3)
    quarters = _mounting(rolls, flatness / downs.spreads)
    tilts = wrapped(rolls - quarters * np.pi / 2)

    upright, unrolled = is_upright(flatness), is_unrolled(tilts)
    meaningful = floor(upright * unrolled, _EASING / period)
    typical = np.sqrt(
        smoothed(meaningful * tilts**2, _TYPICAL / period) / (smoothed(meaningful, _TYPICAL / period) + 1e-9)
    )
    sure = smoothed(sureness(typical, spreads), _EASING / 2 / period)
    shares = meaningful * sure
    slow = smoothed(tilts * unrolled, _EASING / 3 / period)
    excess = slow - within(slow, most)

    reasons = {
        NOT_LEVELLED: (sure < 0.5) & (downs.spreads > np.where(meaningful > 0.5, _NEARLY, _HOPELESS[0])),
        _LOOKS_STEEPLY: (upright < 0.5) & (downs.spreads < 2 * _HOPELESS[1]),
        _CROP_BOUND: shares * np.abs(excess) > np.radians(1),
    }
    notes = [note for note, frames in reasons.items() if frames.mean() > _NOTICED]
    if ((unrolled < 0.5) & (upright > 0.5) & (spreads < 2 * _HOPELESS[1])).any():
        notes.append(_ROLLED)
    if shares.max() < 0.02:
        return None, notes
    if quarters and np.cos(aimed_roll + quarters * np.pi / 2) < 0.5:
        notes.append(_MOUNTS[quarters])
    wanted = quarters * np.pi / 2 + (1 - shares) * slow + shares * excess
    return Level(downs.rays, sights, wanted, shares * (tilts - excess), shares, tilts), notes


def tilt(downs: Rays) -> tuple[Array, Array]:
    """For down in a view's frame: its roll from level, clockwise, and the slopes of that by a turn about each axis."""
    x, y, z = np.moveaxis(unit(downs), -1, 0)
    flat = np.maximum(x * x + y * y, 1e-2)
    return np.arctan2(x, y), np.stack([-x * z / flat, -y * z / flat, np.ones_like(z)], axis=-1)


def is_upright(flatness: Array) -> Array:
    """From 0 to 1, given the cosine of the pitch."""
    return ramp(flatness, *np.cos(_STEEP[::-1]))


def is_unrolled(tilts: Array) -> Array:
    return 1 - ramp(np.abs(tilts), *_DELIBERATE)


def sureness(tilts: Array, spreads: Array) -> Array:
    """The share of a roll that may be corrected, when it is known only so well."""
    stands_out = ramp(np.abs(tilts) / spreads, *_SIGNIFICANT) * (1 - ramp(spreads, *_HOPELESS))
    return np.maximum(1 - ramp(spreads, *_SURE), stands_out)


def within(angles: Array, most: float) -> Array:
    """They are bounded softly, so that the view does not jolt on reaching the bound."""
    return angles / (1 + (angles / max(most, 1e-6)) ** 12) ** (1 / 12)


def wrapped(angles: Array) -> Array:
    return (angles + np.pi) % (2 * np.pi) - np.pi


def _mounting(rolls: Array, weights: Array) -> int:
    """Quarter turns, at which the camera spends most of a shot."""
    shares = {each: weights @ (np.abs(wrapped(rolls - each * np.pi / 2)) < _MOUNTED) for each in _MOUNTS}
    return next((each for each, share in shares.items() if share > 0.6 * weights.sum()), 0)
