"""What the real camera's motion says a path should do: where it may go, which way, and for how much crop."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d, percentile_filter
from scipy.spatial.transform import Rotation

from streamcorrect.analysis.motion.rotation import lengths
from streamcorrect.arrays import Array
from streamcorrect.plan.camera.curves import envelope, floor, ramp, smoothed
from streamcorrect.plan.camera.level import Level
from streamcorrect.plan.camera.rig import Rig
from streamcorrect.settings import Settings

_PAN, _QUICK, _VIOLENT = np.radians([2.5, 30, 100])  # a second
_CALMEST = 5.0  # a greater smoothness only holds the view for longer
_LEEWAY, _FIRST_OFFSET = np.radians([0.3, 4.5])
_USUAL, _TIMES_USUAL, _SPARE_CROP = 40, 3.2, 0.02  # so many times this percentile of the shake is cropped for
# In seconds:
_TREMOR, _TREND = 0.15, 0.5  # what is quicker is tremor; and at a smoothness of 1, what is slower is meant
_AROUND, _LOCKED_AROUND = 3.0, 120.0  # over which the real camera's range is taken
_HOLD = 8.0  # over which a locked view would rather crop than move
_LASTING = 6.0  # over which shake is usual
_SETTLING = 1.0  # before and after a rest


@dataclass(frozen=True, eq=False)
class Goal:
    """Arrays have a row for each frame, or for each step from one frame to the next."""

    rig: Rig
    level: Level | None
    limits: Array  # of the crop
    settings: Settings

    def part(self, frames: slice) -> "Goal":
        return Goal(self.rig.part(frames), self.level and self.level.part(frames), self.limits[frames], self.settings)

    @property
    def is_locked(self) -> bool:
        return self.settings.stabilise == "locked"

    @property
    def calm(self) -> float:
        return min(self.settings.smoothness, _CALMEST)

    @cached_property
    def reference(self) -> Rotation:
        """The turns that only level the view."""
        return self.level.turns if self.level else Rotation.identity(len(self.limits))

    @cached_property
    def violence(self) -> Array:
        """It passes 1 where the camera spins so fast that no view can stray far from it."""
        speeds = lengths(smoothed(self.rig.rotations, self._frames(_TREMOR))) / self.rig.period
        return envelope((speeds / _VIOLENT) ** 4, self._frames(1))

    @cached_property
    def rests(self) -> Array:
        """From 0 to 1 at each step: whether the camera has long been still, so that nothing may be seen to move."""
        return floor(np.where(self.rig.rotations.any(axis=1), 0.0, 1.0), self._frames(_SETTLING))[1:]

    def pans(self, way: int) -> Array:
        """From 0 to 1 at each step: whether the camera is panning forward (1) or backward (-1) about each axis."""
        return ramp(way * smoothed(self._rates, self._trend), _PAN / 3, 2 * _PAN)

    def turns_quickly(self, way: int) -> Array:
        """The same, of a quick turn that is near in time."""
        brisk = smoothed(self._rates, self._frames(_TREMOR))
        return ramp(way * smoothed(brisk * ramp(np.abs(brisk), _QUICK / 2, _QUICK), 1.5 * self._trend), 0, _PAN)

    @cached_property
    def explored(self) -> tuple[Array, Array]:
        """How far back and forth the real camera points in the seconds around each frame."""
        window = round(self._frames(_LOCKED_AROUND if self.is_locked else _AROUND * max(self.calm, 1))) | 1
        steady = smoothed(self._angles, self._frames(_TREMOR))
        least, most = (extreme(steady, window, axis=0) for extreme in (minimum_filter1d, maximum_filter1d))
        return least - _LEEWAY - self._angles, most + _LEEWAY - self._angles

    def first_guess(self) -> Rotation:
        """Turns that take out the tremor, and are small."""
        turns = self._unshaken(self._frames(_TREMOR))
        return self.reference * Rotation.from_rotvec(
            turns / (1 + (lengths(turns)[:, None] / _FIRST_OFFSET) ** 4) ** 0.25
        )

    def affordable_crops(self) -> Array:
        """What levelling and following need, and what the usual shake does. So a lone bump is let through."""
        halfway, window = self.limits / 2, min(round(self._frames(_LASTING)) + 1, len(self.limits))
        room = self.rig.room(self.reference, halfway)
        held = smoothed(self._angles, self._frames(_HOLD)) - self._angles if self.is_locked else None
        bare = (halfway + room.shortfall).clip(0)
        shaken = halfway + room.after(self._unshaken(self._trend) if held is None else held).shortfall
        usual, usually_bare = (percentile_filter(each, _USUAL, window) for each in (shaken, bare))
        wanted = np.maximum(0 if self.settings.stabilises else bare, 1.1 * usually_bare)
        return envelope(wanted + _TIMES_USUAL * (usual - usually_bare).clip(0) + _SPARE_CROP, window)

    def _frames(self, seconds: float) -> float:
        return seconds / self.rig.period

    @property
    def _trend(self) -> float:
        return self._frames(_TREND * self.calm**0.5)

    @cached_property
    def _moves(self) -> Array:
        """Of the levelled real camera."""
        if not self.level or len(self.limits) < 2:
            return self.rig.rotations[1:]
        poses = self.rig.real * self.reference
        return (poses[:-1].inv() * poses[1:]).as_rotvec()

    @property
    def _rates(self) -> Array:
        return self._moves / self.rig.steps[:, None]

    @cached_property
    def _angles(self) -> Array:
        return np.cumsum(np.vstack([np.zeros(3), self._moves]), axis=0)

    def _unshaken(self, span: float) -> Array:
        """Roughly the turns that would take out what is quicker than so many frames."""
        if not self.settings.stabilises or len(self.limits) < 2:
            return np.zeros((len(self.limits), 3))
        turns = np.cumsum(np.vstack([np.zeros(3), smoothed(self._moves, span) - self._moves]), axis=0)
        return turns - smoothed(turns, 4 * span)
