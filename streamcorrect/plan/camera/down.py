"""Which way is down through a shot: all the evidence, weighed and carried along the camera's rotation.

Down is fixed in the world. But the world's frame, which comes from adding up rotations, drifts, so down is taken to
wander in it by as much as those rotations may be wrong. A fixed camera gets one answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import median_filter
from scipy.spatial.transform import Rotation

from streamcorrect.analysis.motion.measured import ShotMotion
from streamcorrect.analysis.motion.rotation import lengths
from streamcorrect.analysis.records import Observation
from streamcorrect.arrays import Array, Rays
from streamcorrect.plan.camera.curves import smoothed
from streamcorrect.plan.camera.planned import nearest
from streamcorrect.telemetry.gyro.log import resampled

_KNOT = 0.25  # seconds
# The drift in a second, of a gyro and of the pictures: in radians, and as a share of the rotation.
_GYRO_DRIFT, _PICTURE_DRIFT = (np.radians(0.15), 0.01), (np.radians(0.3), 0.03)
_UNSEEN_DRIFT = np.radians(20)
_NEW_VIEW, _NEW_PLACE = np.radians(35), 6.0  # radians and seconds of motion, after which a picture errs in a new way
_FELT_FOR = 1.0  # seconds over which an accelerometer is averaged
_FELT_SPREAD, _MISCALIBRATED = np.radians(1), 0.03
_SWERVE = 5.0  # seconds; a felt down that moves in the world is taken to be off by as far as it moves in these
_LINE_DOUBTS = np.radians([3, 1.5, 0.7, 0])  # added to lines in turn, since they may be precise and yet wrong
OUTLIER = 3.0  # spreads
_VOTERS = 7  # observations of lines


@dataclass(frozen=True, eq=False)
class Downs:
    rays: Rays  # in the world, at each frame
    spreads: Array  # radians
    evidence: tuple[str, ...]


class _Sightings(NamedTuple):
    frames: Array
    rays: Rays  # in the world
    spreads: Array
    repeats: Array  # how many others share each one's error


def fuse_downs(motion: ShotMotion, observations: Sequence[Observation], poses: Rotation) -> Downs | None:
    """`poses` are from the upright camera to the world."""
    steps = np.append(0, motion.steps).astype(float)
    clock, period = np.cumsum(steps), float(np.median(steps[1:])) if len(steps) > 1 else 1.0
    is_moving = motion.rotations.any(axis=1)
    turned = lengths(smoothed(motion.rotations.astype(float), 0.2 / period))
    novelty = np.cumsum(turned / _NEW_VIEW + is_moving * steps / _NEW_PLACE)
    sources = _pictured(motion, observations, poses, novelty)
    if motion.gravity is not None:
        sources["gravity"] = _felt(motion.gravity.astype(float), poses, period, list(sources.values()))
    if not sources:
        return None

    by_gyro = False if motion.by_gyro is None else motion.by_gyro
    drift = np.cumsum(steps * is_moving * drift_rate(turned / period, motion.confidence.astype(float), by_gyro))
    knots = np.arange(0, clock[-1] + _KNOT, _KNOT)
    links = 1 / (np.diff(np.interp(knots, clock, drift)) + 1e-11)

    frames, rays, spreads, repeats = map(np.concatenate, zip(*sources.values(), strict=True))
    is_line = np.concatenate([np.full(len(each.frames), name == "lines") for name, each in sources.items()])
    at, trust = (clock[frames] / _KNOT).round().astype(int), np.ones(len(frames))
    for doubt in _LINE_DOUBTS:
        weights = trust / (spreads**2 + is_line * doubt**2) / repeats
        downs, information = _smoothed_along(links, at, rays, weights)
        misses = lengths(rays - downs[at])
        trust = 1 / (1 + misses**2 / (OUTLIER**2 * (spreads**2 + is_line * (doubt**2 / 4 + 1e-5)))) ** 2
    variances = _variances(links, information)
    if is_line.any():  # lines that go on disagreeing cast doubt on whatever outvoted them
        dissent = median_filter(misses[is_line], min(_VOTERS, int(is_line.sum())))
        variances += np.interp(knots, clock[frames[is_line]], dissent / 2) ** 2
    at_frames = smoothed(resampled(clock, knots, np.column_stack([downs, np.sqrt(variances)])), 2 * _KNOT / period)
    return Downs(unit(at_frames[:, :3]), at_frames[:, 3], tuple(sources))


def drift_rate(speeds: Array | float, confidence: Array | float, by_gyro: Array | bool) -> Array:
    """The variance that down gains in a second, while the camera turns at these `speeds`."""
    floors, shares = (np.where(by_gyro, *pair) for pair in zip(_GYRO_DRIFT, _PICTURE_DRIFT, strict=True))
    return floors**2 + (shares * speeds) ** 2 + ((1 - confidence) ** 2 * _UNSEEN_DRIFT) ** 2


def unit(vectors: Rays) -> Rays:
    return vectors / (lengths(vectors)[..., None] + 1e-12)


def _pictured(
    motion: ShotMotion, observations: Sequence[Observation], poses: Rotation, novelty: Array
) -> dict[str, _Sightings]:
    found: dict[str, list[tuple[int, Rays, float]]] = {}
    for observation in observations:
        for name, ray, spread in observation.down.sightings if observation.down else ():
            found.setdefault(name, []).append((nearest(motion.times, observation.time), ray, spread))
    sources = {}
    for name, rows in found.items():
        frames, rays, spreads = map(np.array, zip(*rows, strict=True))
        first, end = (np.searchsorted(novelty[frames], novelty[frames] + reach) for reach in (-0.5, 0.5))
        sources[name] = _Sightings(frames, poses[frames].apply(unit(rays / motion.magnification)), spreads, end - first)
    return sources


def _felt(gravity: Array, poses: Rotation, period: float, pictured: Sequence[_Sightings]) -> _Sightings:
    """An accelerometer also feels every bend. That shows, since gravity alone is 1 g and stays where it is."""
    known, span = gravity.any(axis=1), _FELT_FOR / period
    felt = smoothed(poses.apply(gravity), span) / (smoothed(known.astype(float), span)[:, None] + 1e-9)
    wander = lengths(np.diff(unit(felt), axis=0, prepend=unit(felt[:1]))) / period * (known & np.roll(known, 1))
    surplus = np.maximum(np.abs(lengths(felt) - 1) - _MISCALIBRATED, 0)
    swerve = _SWERVE * np.sqrt(smoothed(wander**2, span))
    spreads = np.sqrt(_FELT_SPREAD**2 + swerve**2 + np.arccos(1 / (1 + surplus)) ** 2)

    # Loggers differ in sign. The pictures settle it, or else footage is seldom upside down.
    votes = sum(float((each.rays * felt[each.frames]).sum(axis=1) @ each.spreads**-1.0) for each in pictured)
    sign = np.copysign(1, votes or gravity[:, 1].sum())
    frames = np.flatnonzero(known)[:: max(1, round(_KNOT / period))]
    repeats = np.full(len(frames), min(2 * _FELT_FOR / _KNOT, len(frames)))
    return _Sightings(frames, sign * unit(felt[frames]), spreads[frames], repeats)


def _smoothed_along(links: Array, at: Array, rays: Rays, weights: Array) -> tuple[Rays, Array]:
    """The likeliest down at each knot of a chain with such stiff `links`, and the weight that each knot was given."""
    count = len(links) + 1
    information = np.bincount(at, weights + 1e-3, count)
    sums = np.column_stack([np.bincount(at, (weights + 1e-3) * axis, count) for axis in rays.T])
    bands = np.stack([information + np.append(0, links) + np.append(links, 0), np.append(-links, 0)])
    return unit(solveh_banded(bands[:count], sums, lower=True)), information


def _variances(links: Array, information: Array) -> Array:
    """At each knot, from what reaches it along the chain from either side."""

    def carried(links: Array, information: Array) -> Array:
        reached = [0.0]
        for link, own in zip(links.tolist(), information.tolist(), strict=False):
            reached.append((reached[-1] + own) * link / (reached[-1] + own + link))
        return np.array(reached)

    return 1 / (information + carried(links, information) + carried(links[::-1], information[::-1])[::-1])
