"""What a recording's gyro logs say of each of its frames."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from streamcorrect.analysis.motion.fields import MOMENTS
from streamcorrect.analysis.motion.readout import Readout
from streamcorrect.analysis.motion.rotation import lengths
from streamcorrect.analysis.motion.turning import Turning, angles_at, rotations_at
from streamcorrect.arrays import Array
from streamcorrect.media.orientation import Orientation
from streamcorrect.telemetry.gyro.log import GyroLog, resampled

_STRAY = np.radians(0.2)  # between a gyro's rotation and the pictures'
_SURE = 0.7  # the confidence at which the pictures may judge a gyro
_MOST = 0.9  # of a clip; a log that matches less of it gets a note
_G = 9.81


class Logged(NamedTuple):
    """A log, and the seconds of the recording that it is for."""

    log: GyroLog
    start: float
    end: float


@dataclass(frozen=True, eq=False)
class _Source:
    """A log in the upright camera's axes."""

    log: GyroLog
    matrix: Array
    bias: Array  # radians in each of the log's seconds

    def rotations(self, start: Array, end: Array) -> Array:
        """Rotations do not simply add, and the two halves of each give the coning term."""
        readings = np.stack([start, (start + end) / 2, end])
        first, second = np.diff(angles_at(self.log, readings) @ self.matrix.T - readings[..., None] * self.bias, axis=0)
        return first + second + 2 / 3 * np.cross(first, second)


@dataclass(eq=False)
class Sensed:
    """Each array has a row for each frame."""

    rotations: Array  # NaN where the pictures are to be believed
    gravity: Array
    is_one_take: Array  # whether a log shows that no cut lies before the frame
    readings: Array  # the log's clock
    source_of: Array  # which of the `sources` it is on; -1 for none
    sources: list[tuple[_Source, float]] = field(default_factory=list)  # with their seconds in one of the clip's
    readout: Readout | None = None  # as a log states it

    @property
    def name(self) -> str | None:
        return self.sources[self.source_of.max()][0].log.name if self.source_of.max() >= 0 else None

    def part(self, first: int, end: int) -> "Sensed":
        names = ("rotations", "gravity", "is_one_take", "readings", "source_of")
        return replace(self, **{name: getattr(self, name)[first:end] for name in names})

    def fill_shutter(self, shutter: Array, readout: float) -> None:
        """With the rotations (frames, moments, 3) during each readout that a gyro covers."""
        for index in np.unique(self.source_of[self.source_of >= 0]):
            (source, speed), frames = self.sources[index], self.source_of == index
            middles = self.readings[frames]
            for column, moment in enumerate(MOMENTS):
                shutter[frames, column] = source.rotations(middles, middles + speed * readout * moment)


def sense(
    logs: Sequence[Logged], times: Array, rotations: Array, confidence: Array, timely: Array, orientation: Orientation
) -> tuple[Sensed, list[str]]:
    """For frames with these `rotations` from the pictures, whose timestamps may or may not be `timely`; and notes."""
    count, notes = len(times), []
    unknown = np.full((count, 3), np.nan)
    sensed = Sensed(unknown, np.zeros((count, 3)), np.zeros(count, bool), np.zeros(count), np.full(count, -1))
    for log, start, end in logs:
        first, stop = np.searchsorted(times, (start, end))
        if stop - first > 1:
            later = slice(first + 1, stop)
            seen = Turning(times[first:stop], rotations[later], (confidence[later] > _SURE) & timely[later])
            notes += _match(log, start, seen, timely[later], part := sensed.part(first, stop), orientation)
            sensed.readout = sensed.readout or part.readout
        if stop > first and log.picture_downs:
            downs = orientation.upright_vectors(resampled(times[first:stop] - start, *log.picture_downs))
            is_inverted = downs[:, 1].mean() < -0.5  # a camera that hangs upside down turns its picture over
            sensed.gravity[first:stop] = downs * (-1, -1, 1) if is_inverted else downs
    return sensed, notes


def _match(
    log: GyroLog, start: float, seen: Turning, timely: Array, sensed: Sensed, orientation: Orientation
) -> list[str]:
    """It fills in `sensed`, which is for the same frames, and returns notes."""
    from streamcorrect.analysis.motion.sync import Unmatched, takes_of  # slow to import

    try:
        takes = takes_of(log, start, seen)
    except Unmatched as reason:
        return [f"Motion was taken from the pictures alone: {log.name} {reason}"]
    for take in takes:
        frames = slice(take.first, take.first + len(take.readings))
        part, readings = seen.part(frames.start, frames.stop - 1), take.readings
        compared = replace(part, known=part.known & take.is_sound)
        excess = (rotations_at(log, readings) @ take.mounting.matrix.T - part.rotations)[compared.known]
        bias = _robust_mean(excess) / float(np.median(np.diff(readings)))
        source = _Source(log, take.mounting.matrix, bias)
        rotations = source.rotations(readings[:-1], readings[1:])

        # The pictures are what is shown, so they win where a frame was repeated or came late, and where they rest.
        misses = lengths(compared.quick(rotations - part.rotations))
        strays = misses > max(6 * np.median(misses[compared.known]), _STRAY)
        rests = part.known & ~part.rotations.any(axis=1)
        is_used = take.is_sound & timely[frames][: len(misses)] & ~strays & ~rests
        sensed.rotations[frames][1:][is_used] = rotations[is_used]
        sensed.is_one_take[take.proven[0] : take.proven[1]] = True
        is_covered = np.append(take.is_sound, False) | np.append(False, take.is_sound)
        sensed.readings[frames] = readings
        sensed.source_of[frames][is_covered] = len(sensed.sources)
        sensed.sources.append((source, speed := float(np.median(np.diff(readings))) / part.period))
        if log.gravity is not None:
            sensed.gravity[frames][is_covered] = (_gravity(log, readings) @ take.mounting.axes.T)[is_covered]
        if log.readout:
            sensed.readout = Readout(
                log.readout / speed, orientation.upright_vectors(np.array(log.readout_direction, float))
            )
    share = float(np.mean(sensed.source_of >= 0))
    note = f"{log.name} matches {share:.0%} of the clip; elsewhere motion was taken from the pictures"
    return [] if share > _MOST else [note]


def _robust_mean(vectors: Array) -> Array:
    misses = lengths(vectors - np.median(vectors, axis=0))
    return np.average(vectors, axis=0, weights=1 / (1 + (misses / (3 * np.median(misses) + 1e-12)) ** 2))


def _gravity(log: GyroLog, readings: Array) -> Array:
    """The accelerometer's mean about each reading, in g."""
    assert log.gravity is not None
    half = np.median(np.diff(readings)) / 2
    firsts = np.searchsorted(log.times, readings - half).clip(0, len(log.times) - 1)
    ends = np.maximum(np.searchsorted(log.times, readings + half), firsts + 1)
    low = firsts.min()
    sums = np.cumsum(np.vstack([np.zeros(3), log.gravity[low : ends.max()]]), axis=0)
    means = (sums[ends - low] - sums[firsts - low]) / (ends - firsts)[:, None]
    typical = float(np.median(lengths(means))) + 1e-12
    return means / next((unit for unit in (1, _G) if 0.8 < typical / unit < 1.5), typical)
