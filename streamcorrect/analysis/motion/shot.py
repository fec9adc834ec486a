"""How the real camera moved through a whole shot: from the pictures, and from a gyro where one matches them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.ndimage import binary_closing, find_objects, gaussian_filter1d, label

from streamcorrect.analysis.motion import residual
from streamcorrect.analysis.motion.fields import MOMENTS, Shutter
from streamcorrect.analysis.motion.measured import ShotMotion
from streamcorrect.analysis.motion.pace import steps_of
from streamcorrect.analysis.motion.readout import Readout, find_readout, kinks_of
from streamcorrect.analysis.motion.record import Motion
from streamcorrect.arrays import Array
from streamcorrect.geometry.mesh import to_pixels
from streamcorrect.lens.model import Lens
from streamcorrect.media.orientation import Orientation
from streamcorrect.telemetry.gyro.log import GyroLog, resampled

Angles = Callable[[Array], Array]  # the integral of the camera's rates (..., 3), at any times

_INSTANT = 1e-3  # seconds
_BRIDGE = 5  # frames on each side of a gap, whose mean turn carries the camera across it
_STRAY, _LONGEST_HITCH = np.radians(0.2), 8  # between a gyro's turn and the pictures'; frames


class Logged(NamedTuple):
    """A log, and the seconds of the recording that it is for."""

    log: GyroLog
    start: float
    end: float


class ShotResolver:
    """`lens_at` gives the upright lens. With no `readout`, it is found."""

    def __init__(
        self,
        motions: Sequence[Motion],
        lens_at: Callable[[float], Lens],
        orientation: Orientation,
        readout: Readout | None,
        logs: Sequence[Logged] = (),
    ) -> None:
        self._motions, self._lens_at, self._orientation = motions, lens_at, orientation
        self.times = np.array([motion.time for motion in motions])
        self._exposures = np.cumsum(np.append(0, steps_of(self.times)))  # a clock on which no frames are bunched
        self._known = np.array([index > 0 and motion.turn is not None for index, motion in enumerate(motions)])
        self._seen = _bridged(motions, self._known)
        #: Each frame's rotation vector since the one before.
        self.turns = self._seen
        #: Gravity in each frame's camera, or zero.
        self.downs = np.zeros_like(self.turns)
        self.notes: list[str] = []
        self.readout = readout
        self._finds_readout = readout is None
        self._rolled = np.zeros((len(motions), len(MOMENTS), 3), np.float32)
        self.gyro: str | None = None
        if self.turns.any():
            self._from_pictures()
        for logged in logs:
            frames = np.flatnonzero((logged.start <= self.times) & (self.times < logged.end))
            if len(frames) > 1:
                self._from_gyro(logged, frames)
            if len(frames) and logged.log.picture_downs:
                downs = orientation.upright_vectors(
                    resampled(self.times[frames] - logged.start, *logged.log.picture_downs)
                )
                is_inverted = downs[:, 1].sum() < 0  # a camera that hangs upside down turns its picture over
                self.downs[frames] = downs * (-1, -1, 1) if is_inverted else downs

    def measured(self, start: float) -> ShotMotion:
        residuals = None
        if self.turns.any():
            fields = zip(residual.residuals(self.times, self._kinks_left()), self.times, strict=True)
            residuals = np.array([residual.bounded(field, self._lens_at(time)) for field, time in fields], np.float16)
        readout = self.readout if self.readout and self.readout.seconds else None
        lens = self._lens_at(self.times[0])
        jerks = np.diff(self.turns[1:], axis=0) * min(lens.focal) * np.hypot(1920, 1080) / np.hypot(*lens.size)
        return ShotMotion(
            start,
            self.times,
            self.turns.astype(np.float32),
            self._known.astype(np.float16),
            self.downs.astype(np.float16) if self.downs.any() else None,
            readout.seconds if readout else 0.0,
            readout.direction if readout else None,
            self._rolled.astype(np.float16) if readout else None,
            residuals,
            self.gyro,
            float(np.sqrt(np.square(jerks).sum() / max(len(jerks), 1))),
        )

    def _from_pictures(self) -> None:
        """A turn was seen at the moment when its points were read, and is moved to the middle of the readout."""
        centres = np.array([motion.centre for motion in self._motions])
        for attempt in range(3):
            rates = _rates(self._interpolated(), self._exposures)
            if self._finds_readout and attempt < 2:
                self.readout = find_readout(self._motions, rates, self._lens_at)
            if not self.readout:
                self.turns = self._seen
                return
            delays = self.readout.seconds * centres @ self.readout.direction / 2
            self.turns = self._seen - delays[:, None] * np.diff(rates, axis=0, prepend=rates[:1])
        self._roll(self._interpolated(), self._exposures, np.arange(len(self.times)))

    def _from_gyro(self, logged: Logged, frames: Array) -> None:
        from streamcorrect.analysis.motion.sync import Unmatched, synchronised  # slow to import

        times = self.times[frames]
        is_timely = np.append(False, np.diff(times) == steps_of(times))
        try:
            gyro = synchronised(logged.log, logged.start, times, self.turns[frames], self._known[frames] & is_timely)
        except Unmatched as reason:
            self.notes.append(f"Motion was taken from the pictures alone: {logged.log.name} {reason}")
            return
        self.gyro, covered = logged.log.name, gyro.covers(times)
        turns = gyro.turns(times)
        spanned = covered[1:] & covered[:-1] & is_timely[1:]
        spanned &= ~_mistimed((turns - self.turns[frames[1:]]) * (spanned & self._known[frames[1:]])[:, None])
        self.turns = self.turns.copy()
        self.turns[frames[1:][spanned]] = turns[spanned]
        if (downs := gyro.downs(times)) is not None:
            self.downs[frames[covered]] = downs[covered]
        if self._finds_readout and not self.readout and logged.log.readout:
            self.readout = Readout.down_the_sensor(logged.log.readout, self._orientation)
        self._roll(gyro.angles, self.times, frames[covered])

    def _interpolated(self) -> Angles:
        """A quintic follows a hand's tremor up to about a third of the frame rate."""
        angles = np.cumsum(self.turns, axis=0)
        if len(angles) < 6:
            return make_interp_spline(self._exposures, angles, 1)
        natural = [(order, np.zeros(3)) for order in (3, 4)]
        return make_interp_spline(self._exposures, angles, 5, bc_type=(natural, natural))

    def _roll(self, angles: Angles, clock: Array, frames: Array) -> None:
        if self.readout:
            times = clock[frames, None]
            self._rolled[frames] = angles(times + self.readout.seconds * MOMENTS) - angles(times)

    def _kinks_left(self) -> Array:
        """The points' kinks were measured against the turns as first seen, with no shutter."""
        fields = np.zeros((len(self.times), *residual.NO_KINK.shape))
        changed = kinks_of(np.cumsum(self.turns - self._seen, axis=0)[:, None] + self._rolled, self.times)
        direction = self.readout.direction if self.readout else np.zeros(2)
        for index in range(1, len(self.times) - 1):
            places, kinks = self._motions[index + 1].places_and_kinks()
            lens = self._lens_at(self.times[index])
            turns = Shutter(direction, changed[index]).turns_at(places)
            fields[index] = residual.kink_field(
                places, kinks + np.cross(turns, lens.rays(to_pixels(places, lens.size)))
            )
        return fields


def _bridged(motions: Sequence[Motion], known: Array) -> Array:
    """Where the pictures say nothing the camera is taken to go on smoothly, so that nothing is corrected."""
    turns = np.zeros((len(motions), 3))
    if known.any():
        turns[known] = [motion.turn for motion in motions[1:] if motion.turn is not None]
        means = gaussian_filter1d(turns[known], _BRIDGE, axis=0)
        turns[~known] = resampled(np.flatnonzero(~known), np.flatnonzero(known), means)
    turns[0] = 0
    return turns


def _mistimed(misses: Array) -> Array:
    """Frames that were repeated or came late. There the pictures leave the gyro for a moment and come back to it, and
    it is they that are shown."""
    sizes = np.linalg.norm(misses, axis=1)
    strays = sizes > max(6 * np.median(sizes), _STRAY)
    mistimed = np.zeros(len(misses), bool)
    for (run,) in find_objects(label(binary_closing(strays, np.ones(5)))[0]):
        is_brief = run.stop - run.start <= _LONGEST_HITCH
        mistimed[run] = is_brief and np.linalg.norm(misses[run].sum(axis=0)) < sizes[run].sum() / 4
    return mistimed


def _rates(angles: Angles, times: Array) -> Array:
    return (angles(times + _INSTANT) - angles(times - _INSTANT)) / (2 * _INSTANT)
