"""A whole shot's path and crop, found together: as steady as may be, with no blank and no needless crop.

Each round takes the room around the last round's path to be linear, and solves a quadratic program for three small
turns and a change of crop at every frame.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, percentile_filter
from scipy.spatial.transform import Rotation

from streamcorrect.analysis.motion.pace import steps_of
from streamcorrect.arrays import Array, Rays
from streamcorrect.geometry.banded import PathProblem
from streamcorrect.plan.camera.level import tilt
from streamcorrect.plan.camera.outline import MOST_CROP, shortfall
from streamcorrect.settings import Settings

# The room and its slopes at every frame, given the turns from the views to the real camera, and the crops.
Room = Callable[[Rotation, Array], tuple[Array, Array]]

_SHAKE_CROP = 0.22  # the most that is spent on shake

# Weights, against the 1 of a radian's distance from where the real camera pointed.
_CROP_PRICE, _CROP_SQUARED = 0.03, 0.1
_CROP_SLOW, _CROP_GENTLE = 5.0, 2.0  # so that it takes some ten seconds to come and go
_LEVEL = 300.0
_UNSTABILISED = 1e3
_HOLD, _HELD = 0.02, 2e-3  # a logarithm's weight, and the radians a second below which a view counts as held
_NO_BLANK, _CROP_LIMIT = 1e8, 1e6
_USUAL, _LASTING = 85, 5.0  # the percentile of the shake that is cropped for, over so many seconds
_CAUTION = 30.0  # against any change in the later rounds, or they might never settle
_ROUNDS, _SETTLED = 6, 3e-3
_CROP = np.eye(4)[3]


@dataclass(frozen=True, eq=False)
class Shot:
    times: Array
    real: Rotation  # from the camera to the world
    gazes: Rotation  # from the view to the virtual camera
    downs: Rays | None  # in the world
    room: Room


def plan_path(shot: Shot, settings: Settings, can_crop: bool) -> tuple[Rotation, Array]:
    """The turn from each frame's view to the real camera, and its crop."""
    virtual, crops = _levelled(shot), np.zeros(len(shot.times))
    room, slopes = _room(shot, virtual, crops)
    limits = _crop_limits(shot.times, room, slopes, _problem(shot, settings, virtual, crops, True).solved()) * can_crop
    for attempt in range(_ROUNDS):
        problem = _problem(shot, settings, virtual, crops, is_first=attempt == 0)
        problem.near(np.zeros(4), np.full(4, _CAUTION * max(attempt - 2, 0) ** 4))
        changes = problem.solved_within(
            np.concatenate([slopes, np.broadcast_to([_CROP, -_CROP], (len(crops), 2, 4))], axis=1),
            np.column_stack([room, crops, limits - crops]),
            np.array([*[_NO_BLANK] * room.shape[1], _NO_BLANK, _CROP_LIMIT]),
        )
        virtual = virtual * Rotation.from_rotvec(changes[:, :3])
        crops = (crops + changes[:, 3]).clip(0, MOST_CROP * can_crop)
        room, slopes = _room(shot, virtual, crops)
        if attempt and np.abs(changes).max() < _SETTLED:
            break
    crops += can_crop * _enveloped(shortfall(room, slopes).clip(0), shot.times, _LASTING)  # what the last round missed
    return shot.real.inv() * virtual * shot.gazes, crops.clip(0, MOST_CROP)


def _room(shot: Shot, virtual: Rotation, crops: Array) -> tuple[Array, Array]:
    room, slopes = shot.room(shot.real.inv() * virtual * shot.gazes, crops)
    slopes[..., :3] = slopes[..., :3] @ shot.gazes.as_matrix().swapaxes(1, 2)
    return room, slopes


def _levelled(shot: Shot) -> Rotation:
    if shot.downs is None:
        return shot.real
    rolls, _, matters = tilt(shot.real.inv().apply(shot.downs))
    return shot.real * Rotation.from_rotvec(np.outer(-rolls * matters, [0, 0, 1]))


def _problem(shot: Shot, settings: Settings, virtual: Rotation, crops: Array, is_first: bool) -> PathProblem:
    problem = PathProblem(steps_of(shot.times), 4)
    offsets = np.column_stack([(shot.real.inv() * virtual).as_rotvec(), crops])
    matrices = virtual.as_matrix()
    moves = np.zeros((len(crops) - 1, 4))
    if len(moves):
        moves[:, :3] = Rotation.from_matrix(matrices[:-1].swapaxes(1, 2) @ matrices[1:]).as_rotvec()
        moves[:, 3] = np.diff(crops)

    closeness, gentleness = np.ones(3), np.full(3, (settings.smoothness / 2) ** 4)
    if settings.stabilise == "off":  # only the horizon may turn the view
        free = np.array([False, False, shot.downs is not None])
        closeness, gentleness = np.where(free, 1, _UNSTABILISED), free * gentleness
    holding = np.zeros((len(moves), 3))
    if settings.stabilise == "locked":
        speeds = np.linalg.norm(moves[:, :3], axis=1, keepdims=True) / steps_of(shot.times)[:, None]
        holding += _HOLD / (_HELD**2 + (0 if is_first else speeds**2))
    problem.near(offsets, np.append(closeness, _CROP_SQUARED))
    problem.slow(moves, np.column_stack([holding, np.full(len(moves), _CROP_SLOW)]))
    problem.gentle(moves, np.append(gentleness, _CROP_GENTLE))
    problem.cost(_CROP_PRICE * _CROP)

    if shot.downs is not None:
        rolls, slopes, matters = tilt((virtual * shot.gazes).inv().apply(shot.downs))
        problem.along(np.column_stack([shot.gazes.apply(slopes), 0 * rolls]), rolls, _LEVEL * matters**4)
    return problem


def _crop_limits(times: Array, room: Array, slopes: Array, free: Array) -> Array:
    """What levelling and following need, and what the `free` path usually would. So a lone bump is let through."""
    bare = shortfall(room, slopes).clip(0)
    steadied = shortfall(room + (slopes[..., :3] @ free[:, :3, None])[..., 0], slopes).clip(0)
    usual = percentile_filter(steadied, _USUAL, _frames_in(_LASTING, times))
    limits = np.maximum(1.1 * bare, np.minimum(1.6 * usual, bare + _SHAKE_CROP)) + 0.005
    return _enveloped(limits, times, _LASTING).clip(0, MOST_CROP)


def _enveloped(values: Array, times: Array, seconds: float) -> Array:
    """A smooth curve that is nowhere below them."""
    window = _frames_in(seconds, times) | 1
    return gaussian_filter1d(maximum_filter1d(values, window), window / 6, radius=window // 2)


def _frames_in(seconds: float, times: Array) -> int:
    return min(len(times), 1 + round(seconds / np.median(steps_of(times)))) if len(times) > 1 else 1
