"""Levelling with no sight of the future."""

import numpy as np
from scipy.spatial.transform import Rotation

from streamcorrect.analysis.vertical import LEARNED, OF_ROLL, SLOPE, Down
from streamcorrect.arrays import Array
from streamcorrect.plan.camera.down import OUTLIER, drift_rate, unit
from streamcorrect.plan.camera.level import is_unrolled, is_upright, sureness, tilt, within, wrapped
from streamcorrect.plan.camera.spring import Spring

_EASING = 2.5  # radians a second
_QUICK_EASING = 8.0  # the same, for letting go of a camera that rolls over
_TYPICAL = 1.5  # seconds
_STRAY = np.radians(2)  # a fixed camera's horizon moves for nothing less


class CausalLevel:
    """Down in the world is followed by a Kalman filter. The view eases to it, so it never jumps."""

    def __init__(self) -> None:
        self._down, self._variance = np.array([0.0, 1, 0]), np.inf
        self._has_moved, self._has_begun = False, False
        self._eased: Spring | None = None
        self._share, self._typical = Spring(np.zeros(1)), 0.0
        self._correction = self._most = 0.0  # radians

    def drift(self, rotation: Array, step: float, is_seen: bool, parallax: float) -> None:
        if rotation.any():
            self._variance += step * float(drift_rate(np.linalg.norm(rotation) / step, float(is_seen), parallax / step))
            self._has_moved = True

    def see(self, down: Down, real: Rotation) -> None:
        """Only the surest of a picture's evidence counts, since the rest has already vouched for it."""
        kind, ray, spread = min(down.sightings, key=lambda sighting: sighting[2])
        ray, spread = real.apply(ray.astype(float)), np.hypot(OF_ROLL * spread, SLOPE) if kind == LEARNED else spread
        across = unit(np.cross(ray, real.apply([0, 0, 1])))
        if self._has_moved:  # pitch drifts far more than roll, so it is taken as it is seen
            self._down = unit(ray + (self._down @ across) * across)
        miss = float(abs(self._down @ across))
        if not np.isfinite(self._variance):
            self._down, self._variance = ray, spread**2
        elif spread**2 < self._variance / 4 or (self._has_moved and spread**2 < 25 * self._variance):
            if miss > OUTLIER * np.sqrt(self._variance + spread**2):  # one of the two is wrong
                self._variance += (miss / 8) ** 2
                spread = max(spread, miss / 3)
            gain = self._variance / (self._variance + spread**2)
            self._down = unit(self._down + gain * (ray - self._down))
            self._variance = max((1 - gain) * self._variance, min(self._variance, spread**2))
        elif miss > max(_STRAY, OUTLIER * spread):
            self._variance += (miss / 8) ** 2
        self._has_moved = False

    def advance(self, real: Rotation, sight: Array, step: float, most: float) -> None:
        """The crop allows a correction of at `most` so many radians."""
        is_first, self._has_begun = not self._has_begun, True
        if not np.isfinite(self._variance):
            return
        self._eased = self._eased or Spring(self._down)
        seen = real.inv().apply(unit(self._eased.toward(self._down, _EASING, step))) @ sight
        roll, flatness = tilt(seen)[0], np.hypot(seen[0], seen[1])
        self._typical += (roll**2 - self._typical) * (1 if is_first else min(step / _TYPICAL, 1))
        meaningful = is_upright(flatness) * is_unrolled(roll)
        share = (
            meaningful * sureness(np.sqrt(self._typical), np.sqrt(self._variance) / max(flatness, 1e-3)) * (most > 0)
        )
        if is_first:
            self._share.value = np.array([share])
        self._share.toward(share, _EASING if meaningful > 0.99 else _QUICK_EASING, step)
        self._most = most or self._most  # so that it eases off when levelling is turned off
        self._correction = float(self._share.value[0] * within(roll * is_unrolled(roll), self._most))

    def levelled(self, real: Rotation, sight: Array) -> Rotation:
        return real * Rotation.from_rotvec(-self._correction * sight[:, 2])

    def drawn(self, virtual: Rotation, levelled: Rotation, sight: Array, step: float) -> Rotation:
        """A stabilised view is drawn to the roll of the `levelled` one, as far as that is level and so has no shake."""
        if not self._eased:
            return virtual
        wanted, roll = (tilt(pose.inv().apply(self._eased.value) @ sight)[0] for pose in (levelled, virtual))
        pull = min(_QUICK_EASING * step, 1) * self._share.value[0] ** 4 / (1 + (2 * wanted / _STRAY) ** 2)
        return virtual * Rotation.from_rotvec(pull * wrapped(wanted - roll) * sight[:, 2])
