"""Which way is down through a shot: all the evidence, weighed and carried along the camera's rotation.

Down is fixed in the world. But the world's frame, which comes from adding up rotations, drifts, so down is taken to
wander in it by as much as those rotations may be wrong. A fixed camera gets one answer.

Walking makes the ground flow past, which looks like pitching, so pitch drifts far more than roll. Down is therefore
found roughly first, and its roll is then found exactly.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter
from scipy.spatial.transform import Rotation

from streamcorrect.analysis.motion.measured import ShotMotion
from streamcorrect.analysis.motion.rotation import lengths
from streamcorrect.analysis.records import Observation
from streamcorrect.analysis.vertical import LEARNED, OF_ROLL, SLOPE
from streamcorrect.arrays import Array, Rays
from streamcorrect.plan.camera.chain import Chain
from streamcorrect.plan.camera.curves import smoothed
from streamcorrect.plan.camera.planned import nearest
from streamcorrect.telemetry.gyro.log import resampled

_KNOT = 0.25  # seconds
_GYRO_DRIFT, _PICTURE_DRIFT, _UNSEEN_DRIFT = np.radians([0.15, 0.15, 20])  # in a second
_GYRO_SHARE, _PICTURE_SHARE = 0.01, 0.008  # further drift, as a share of the rotation
_ROLL_SHARE, _STEEP_SHARE, _PITCH_SHARE = 0.3, 0.8, 4.0  # and of the parallax: in roll, more looking down, and in pitch
_NEW_VIEW, _NEW_PLACE = np.radians(35), 6.0  # radians and seconds of motion, after which a picture errs in a new way
_FELT_FOR = 1.0  # seconds over which an accelerometer is averaged
_FELT_SPREAD, _MISCALIBRATED = np.radians(1), 0.03
_SWERVE = 5.0  # seconds; a felt down that moves in the world is taken to be off by as far as it moves in these
_LINE_DOUBTS = np.radians([2.5, 1.2, 0.6, 0])  # added to lines in turn, since they may be precise and yet wrong
OUTLIER = 3.0  # spreads
_VOTERS = 7  # observations of lines


@dataclass(frozen=True, eq=False)
class Downs:
    rays: Rays  # in the world, at each frame
    spreads: Array  # radians, across the view
    evidence: tuple[str, ...]


class _Sightings(NamedTuple):
    frames: Array
    rays: Rays  # in the world
    spreads: Array
    covariances: Array  # (n, 3, 3), in the world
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
    parallax = 0 if motion.parallax is None else motion.parallax.astype(float) / period
    knots = np.arange(0, clock[-1] + _KNOT, _KNOT)

    def chain(share: Array | float) -> Chain:
        rates = drift_rate(turned / period, motion.confidence.astype(float), share * parallax, by_gyro)
        links = 1 / (np.diff(np.interp(knots, clock, np.cumsum(steps * is_moving * rates))) + 1e-11)
        return Chain(links, (clock[seen.frames] / _KNOT).round().astype(int))

    def at_frames(values: Array) -> Array:
        return smoothed(resampled(clock, knots, values), 2 * _KNOT / period)

    seen = _Sightings(*map(np.concatenate, zip(*sources.values(), strict=True)))
    kinds = np.concatenate([np.full(len(each.frames), name) for name, each in sources.items()])
    rough = unit(at_frames(_roughly(chain(_PITCH_SHARE), seen)))
    forward = poses.apply([0, 0, 1])
    across = unit(np.cross(rough, forward))  # the way that down goes as the camera rolls
    wandered = np.cumsum((np.diff(rough, axis=0, prepend=rough[:1]) * across).sum(axis=1))
    offsets = (
        np.arctan2(*((seen.rays * each[seen.frames]).sum(axis=1) for each in (across, rough))) + wandered[seen.frames]
    )
    steepness = np.square((rough * forward).sum(axis=1))
    rolls, variances = _exactly(chain(_ROLL_SHARE + _STEEP_SHARE * steepness), offsets, seen, kinds)
    rolls, spreads = at_frames(np.column_stack([rolls, np.sqrt(variances)])).T
    return Downs(unit(rough + (rolls - wandered)[:, None] * across), spreads, tuple(sources))


def drift_rate(
    speeds: Array | float, confidence: Array | float, biases: Array | float, by_gyro: Array | bool = False
) -> Array:
    """The variance that down gains in a second, while the camera turns at these `speeds`. The pictures may misread
    them by about these `biases`."""
    floors = np.where(by_gyro, _GYRO_DRIFT, np.hypot(_PICTURE_DRIFT, biases))
    shares = np.where(by_gyro, _GYRO_SHARE, _PICTURE_SHARE)
    return floors**2 + (shares * speeds) ** 2 + ((1 - confidence) ** 2 * _UNSEEN_DRIFT) ** 2


def _roughly(chain: Chain, seen: _Sightings) -> Rays:
    """Down at each knot."""
    information, trust = np.linalg.inv(seen.covariances + _LINE_DOUBTS[2] ** 2 * np.eye(3)), np.ones(len(seen.frames))
    variances = np.trace(seen.covariances, axis1=1, axis2=2) / 3 + _LINE_DOUBTS[1] ** 2
    for _ in range(3):
        downs = unit(chain.likeliest(seen.rays, information * (trust / seen.repeats)[:, None, None]))
        trust = _trust(lengths(seen.rays - downs[chain.at]), variances)
    return downs


def _exactly(chain: Chain, offsets: Array, seen: _Sightings, kinds: Array) -> tuple[Array, Array]:
    """The offset at each knot, and its variance."""
    is_line, trust = kinds == "lines", np.ones(len(offsets))
    variances = np.where(kinds == LEARNED, OF_ROLL * seen.spreads, seen.spreads) ** 2
    for doubt in _LINE_DOUBTS:
        weights = trust / (variances + is_line * doubt**2) / seen.repeats
        found = chain.likeliest(offsets[:, None], weights[:, None, None])[:, 0]
        misses = np.abs(offsets - found[chain.at])
        trust = _trust(misses, variances + is_line * (doubt**2 / 4 + 1e-5))
    unlearned = chain.variances(weights * (kinds != LEARNED))
    variances = np.minimum(chain.variances(weights) + np.minimum(SLOPE**2, unlearned / 4), unlearned)
    if is_line.any():  # lines that go on disagreeing cast doubt on whatever outvoted them
        dissent = median_filter(misses[is_line], min(_VOTERS, int(is_line.sum())))
        variances += np.interp(np.arange(len(found)), chain.at[is_line], dissent / 2) ** 2
    return found, variances


def _trust(misses: Array, variances: Array) -> Array:
    return 1 / (1 + misses**2 / (OUTLIER**2 * variances)) ** 2


def unit(vectors: Rays) -> Rays:
    return vectors / (lengths(vectors)[..., None] + 1e-12)


def _pictured(
    motion: ShotMotion, observations: Sequence[Observation], poses: Rotation, novelty: Array
) -> dict[str, _Sightings]:
    found: dict[str, list[tuple[int, Rays, float, Array]]] = {}
    for observation in observations:
        if down := observation.down:
            for name, ray, spread in down.sightings:
                row = nearest(motion.times, observation.time), ray, spread, down.covariance(name)
                found.setdefault(name, []).append(row)
    sources = {}
    for name, rows in found.items():
        frames, rays, spreads, covariances = map(np.array, zip(*rows, strict=True))
        first, end = (np.searchsorted(novelty[frames], novelty[frames] + reach) for reach in (-0.5, 0.5))
        to_world = poses[frames].as_matrix()
        rays = (to_world @ unit(rays / motion.magnification)[..., None])[..., 0]
        sources[name] = _Sightings(frames, rays, spreads, to_world @ covariances @ to_world.swapaxes(1, 2), end - first)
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
    return _Sightings(
        frames, sign * unit(felt[frames]), spreads[frames], spreads[frames, None, None] ** 2 * np.eye(3), repeats
    )
