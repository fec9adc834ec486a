"""One shot's tracked frames become its motion."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.ndimage import gaussian_filter1d

from streamcorrect.analysis.motion import residual
from streamcorrect.analysis.motion.fields import MOMENTS, POWERS, Shutter
from streamcorrect.analysis.motion.gyro import Sensed
from streamcorrect.analysis.motion.keystone import Keystone, take_keystone
from streamcorrect.analysis.motion.measured import ShotMotion
from streamcorrect.analysis.motion.pace import exposure_steps
from streamcorrect.analysis.motion.readout import Readout, find_readout, second_differences
from streamcorrect.analysis.motion.record import Motion, confidence_of
from streamcorrect.analysis.motion.rotation import lengths
from streamcorrect.arrays import Array
from streamcorrect.geometry.mesh import HD_DIAGONAL
from streamcorrect.lens.model import Lens
from streamcorrect.telemetry.gyro.log import resampled

LensAt = Callable[[float], Lens]
Angles = Callable[[Array], Array]  # the integral of the camera's rates (..., 3), at any times

_INSTANT = 1e-3  # seconds
_TREND = 5  # frames on each side, whose mean rotation stands in for one that is unsure
_SUPPORT_FRAMES = 2
_HINDSIGHT = 15  # frames
_BATCH = 1024  # frames


@dataclass(frozen=True, eq=False)
class Seen:
    """What the pictures alone show of a shot."""

    steps: Array
    rotations: Array
    confidence: Array
    readout: Readout | None

    @classmethod
    def of(cls, frames: Array, readout: Readout | None, lively: dict[int, Motion], lens_at: LensAt) -> "Seen":
        """With no `readout`, it is sought in some `lively` frames."""
        rotations, confidence = _trusted(frames)
        steps = exposure_steps(frames["time"], rotations)
        if not rotations.any():
            return cls(steps, rotations, confidence, readout)
        clock, centred, is_sought = _clock(steps), rotations, readout is None
        for attempt in range(3):  # a rotation was seen when its points were read, and is moved to mid-readout
            rates = _rates(_interpolated(centred, clock), clock)
            if is_sought and attempt < 2:
                readout = find_readout(lively, rates, float(np.median(steps)), lens_at)
            if not readout or not readout.seconds:
                return cls(steps, rotations, confidence, readout)
            delays = readout.seconds * frames["centre"].astype(float) @ readout.direction / 2
            centred = rotations - (delays * rotations.any(axis=1))[:, None] * np.diff(rates, axis=0, prepend=rates[:1])
        centred[0] = 0
        return cls(steps, centred, confidence, readout)


def shot_motion(start: float, frames: Array, seen: Seen, sensed: Sensed, lens_at: LensAt) -> ShotMotion:
    """The gyro's word is taken where it has one."""
    times, by_gyro = frames["time"].copy(), np.isfinite(sensed.rotations[:, 0])
    rotations = np.where(by_gyro[:, None], sensed.rotations, seen.rotations)
    rotations[0] = 0
    readout = seen.readout or sensed.readout
    shutter = accelerations = None
    lens, keystone = lens_at(times[0]), Keystone()
    if rotations.any():
        if readout and readout.seconds:
            shutter = _shutter(rotations, seen.steps, readout.seconds)
            sensed.fill_shutter(shutter, readout.seconds)
            shutter[~rotations.any(axis=1) & ~np.roll(rotations, -1, axis=0).any(axis=1)] = 0
        direction = readout.direction if readout else np.zeros(2)
        accelerations = _accelerations_left(frames, rotations, seen.steps, shutter, direction, lens_at)
        if lens_at(times[-1]) == lens:
            keystone = take_keystone(accelerations, frames["coverage"][2:], rotations, lens)
    jolts = np.diff(rotations[1:], axis=0) * min(lens.focal) * HD_DIAGONAL / np.hypot(*lens.size)
    return ShotMotion(
        start,
        times,
        seen.steps.astype(np.float32),
        rotations.astype(np.float32),
        np.where(by_gyro, 1, seen.confidence).astype(np.float16),
        by_gyro if by_gyro.any() else None,
        sensed.gravity.astype(np.float16) if sensed.gravity.any() else None,
        readout.seconds if readout else 0.0,
        readout.direction if readout and shutter is not None else None,
        shutter,
        accelerations,
        keystone.focal_ratio,
        keystone.gain,
        sensed.name,
        float(np.sqrt(np.square(jolts).sum() / max(len(jolts), 1))),
        frames["parallax"].astype(np.float16),
    )


def _trusted(frames: Array) -> tuple[Array, Array]:
    """Rotations and their confidence. Where the pictures are unsure, the camera is taken to go on smoothly, so that
    less is corrected."""
    known = np.isfinite(frames["rotation"][:, 0])
    known[0] = False
    if not known.any():
        return np.zeros((len(frames), 3)), np.zeros(len(frames))
    rotations = _with_hindsight(np.where(known[:, None], frames["rotation"], 0), frames["rival"])
    jolts = np.square(lengths(np.diff(rotations, axis=0, prepend=0))) * (known & np.roll(known, 1)) + 1e-16
    borne_out, total = gaussian_filter1d([jolts * frames["support"].clip(0, 1), jolts], _SUPPORT_FRAMES)
    confidence = known * np.where(rotations.any(axis=1), confidence_of(borne_out / total), 1)
    means = gaussian_filter1d(rotations[known], _TREND, axis=0)
    trend = resampled(np.arange(len(frames)), np.flatnonzero(known), means)
    rotations = trend + confidence[:, None] * (rotations - trend)
    rotations[0] = 0
    return rotations, confidence


def _with_hindsight(rotations: Array, rivals: Array) -> Array:
    """It takes the tracker a few frames to see that points which move are the scene. They were so from the start."""
    is_undecided = np.isfinite(rivals[:, 0]) & ~rotations.any(axis=1)
    for first, end in np.flatnonzero(np.diff(is_undecided, prepend=False, append=False)).reshape(-1, 2):
        if end - first <= _HINDSIGHT and rotations[end : end + 1].any():
            rotations[first:end] = rivals[first:end]
    return rotations


def _clock(steps: Array) -> Array:
    return np.cumsum(np.append(0, steps))


def _interpolated(rotations: Array, clock: Array) -> Angles:
    """A quintic follows a hand's tremor up to about a third of the frame rate."""
    angles = np.cumsum(rotations, axis=0)
    if len(angles) < 6:
        return make_interp_spline(clock, angles, 1)
    natural = [(order, np.zeros(3)) for order in (3, 4)]
    return make_interp_spline(clock, angles, 5, bc_type=(natural, natural))


def _rates(angles: Angles, times: Array) -> Array:
    return (angles(times + _INSTANT) - angles(times - _INSTANT)) / (2 * _INSTANT)


def _shutter(rotations: Array, steps: Array, readout: float) -> Array:
    clock = _clock(steps)
    angles = _interpolated(rotations, clock)
    return np.stack([(angles(clock + readout * each) - angles(clock)).astype(np.float16) for each in MOMENTS], axis=1)


def _accelerations_left(
    frames: Array, rotations: Array, steps: Array, shutter: Array | None, direction: Array, lens_at: LensAt
) -> Array:
    """The points' accelerations were measured a frame later, against the rotations as first seen and no shutter."""
    first_seen = np.where(np.isfinite(frames["rotation"]), frames["rotation"], rotations)
    changes = np.cumsum(rotations - first_seen, axis=0)[:, None]
    left = np.zeros((len(frames), len(POWERS), 3), np.float16)
    inner = range(1, len(frames) - 1)
    for (lens, _), run in groupby(inner, lambda index: (lens_at(frames["time"][index]), index // _BATCH)):
        indices = list(run)
        first, end = indices[0], indices[-1] + 1
        around, later = slice(first - 1, end + 1), frames[first + 1 : end + 1]
        rolled = np.zeros((1, len(MOMENTS), 3)) if shutter is None else shutter[around]
        changed = Shutter(direction, second_differences(changes[around] + rolled)[1:-1])
        left[first:end] = later["field"] + later["coverage"].astype(float) @ residual.field_of(changed, lens)
    left[1:-1][np.abs(np.diff(steps)) > 0.2 * steps[1:]] = 0  # across a gap, a steady drift would pass for a jolt
    return left
