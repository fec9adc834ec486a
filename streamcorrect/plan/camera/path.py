"""A whole shot's path and crop, found together: as steady as may be, with no blank and no needless crop.

Velocity, acceleration and jerk each cost their absolute value, so the path is made of holds, steady pans and eased
changes (Grundmann et al. 2011). Moving the way that the real camera is going costs nothing, so pans are kept whole.
Moving against a quick turn, or pointing where the camera never did, costs much, so nothing swings before a turn or
after it. Each round takes the room around the last round's path to be linear, and solves for three small turns and a
change of crop at every frame.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from streamcorrect.arrays import Array
from streamcorrect.geometry.banded import Linear, PathProblem
from streamcorrect.plan.camera.goal import Goal
from streamcorrect.plan.camera.level import Level, wrapped
from streamcorrect.plan.camera.rig import rotations_of

# Costs, against the square of the radians by which the view is off where the real camera pointed.
_VELOCITY, _ACCELERATION, _JERK = 0.02, 0.02, 0.02  # at a smoothness of 1
_LOCKED_VELOCITY = 0.6
_AGAINST = 5.0  # more for velocity against a quick turn
_AT_REST = 300.0  # more for any velocity while the real camera rests
_BEYOND = 300.0  # of pointing where the real camera never did
_LEVEL = 0.5
_CROP_PRICE, _CROP_SQUARED = 0.1, 0.2  # for each radian of half the view, at a smoothness of 1
_CROP_VELOCITY, _CROP_ACCELERATION = 5.0, 2.0  # squared, so that it takes some ten seconds to come and go
_UNSTABILISED, _BOUND, _PINNED = 1e5, 1e8, 1e10
_CAUTION = 30.0  # against any change in the later rounds, or they might never settle

_ROUNDED_JERK = 2.0  # less than this costs its square, which spreads a change of speed over more time
_FASTEST_ZOOM = 0.02  # of the crop in a second
_ROUNDS, _SETTLED = 4, 0.012
_SEGMENT, _AHEAD, _JOINT = 2400, 600, 3  # frames: solved at once, solved again with the next, and shared with it
_TURN, _CROP = slice(0, 3), slice(3, 4)


def plan_path(goal: Goal) -> tuple[Rotation, Array]:
    """Each frame's turn and crop, which stays within its limit. A long shot is solved a segment at a time."""
    count = len(goal.limits)
    turns, crops, first = np.zeros((count, 3)), np.zeros(count), 0
    while True:
        frames, joint = slice(first, min(first + _SEGMENT, count)), slice(first, first + _JOINT * (first > 0))
        turns[frames], crops[frames] = _solved(goal.part(frames), turns[joint], crops[joint])
        if frames.stop == count:
            return Rotation.from_rotvec(turns), crops
        first = frames.stop - _AHEAD


def _solved(goal: Goal, pinned_turns: Array, pinned_crops: Array) -> tuple[Array, Array]:
    """Its first few frames may be pinned."""
    rig, pinned = goal.rig, len(pinned_crops)
    inherited = np.max(pinned_crops, initial=0) - _FASTEST_ZOOM / 2 * np.cumsum(
        np.append(0, rig.steps * (1 - goal.rests))
    )
    limits = np.minimum(np.maximum(goal.affordable_crops(), inherited), goal.limits)
    guess = goal.first_guess().as_rotvec()
    guess[:pinned] = pinned_turns
    turns, crops = Rotation.from_rotvec(guess), np.append(pinned_crops, limits[pinned:] / 2)
    for attempt in range(_ROUNDS):
        problem = PathProblem(rig.steps, 4)
        _price_crops(problem, goal, crops)
        _price_turns(problem, goal, turns)
        if goal.level:
            _price_tilts(problem, goal.level, rig.real * turns)
        _bound(problem, goal, turns, crops, limits)
        caution = np.where(np.arange(len(crops)) < pinned, _PINNED, _CAUTION * max(attempt - 1, 0) ** 4)
        problem.add_square(problem.position(np.zeros((len(crops), 4))), caution[:, None])
        changes = problem.solved(1e-6 if attempt else 1e-2)
        turns, crops = turns * Rotation.from_rotvec(changes[:, :3]), (crops + changes[:, 3]).clip(0, goal.limits)
        if attempt and np.abs(changes[:, :3]).max() < _SETTLED:
            break
    return turns.as_rotvec(), crops


def _price_crops(problem: PathProblem, goal: Goal, crops: Array) -> None:
    half_view, moves = goal.rig.half_view, np.diff(crops)[:, None]
    problem.add_price(np.array([0, 0, 0, _CROP_PRICE * half_view / goal.calm**0.5]))
    problem.add_square(problem.position(crops[:, None], _CROP), _CROP_SQUARED * half_view)
    problem.add_square(problem.derivative(1, moves, _CROP), _CROP_VELOCITY)
    problem.add_square(problem.derivative(2, moves, _CROP), _CROP_ACCELERATION)
    fastest = (_FASTEST_ZOOM * goal.rig.steps * (1 + 1e-3 - goal.rests))[:, None]
    problem.add_absolute(problem.derivative(1, moves + fastest, _CROP), _BOUND, 0)
    problem.add_absolute(problem.derivative(1, moves - fastest, _CROP), 0, _BOUND)


def _price_turns(problem: PathProblem, goal: Goal, turns: Rotation) -> None:
    level, calm, count = goal.level, goal.calm, len(goal.limits)
    offsets, steadied = (goal.reference.inv() * turns).as_rotvec(), np.ones((count, 3))
    problem.add_square(problem.position(offsets, _TURN), 1 + goal.violence[:, None])
    if level and not goal.settings.stabilises:  # only the horizon may turn the view, and only about its own axis
        across = np.eye(3) - level.axes[:, :, None] * level.axes[:, None]
        problem.add_square(_of_turns(across, (across @ offsets[..., None])[..., 0]), _UNSTABILISED)
        steadied = np.outer(level.shares, [0, 0, 1])
    if count < 2:
        return

    moves = rotations_of(goal.rig.real * turns)
    for order, cost, rounded in ((2, _ACCELERATION * calm**2, 0), (3, _JERK * calm**5, _ROUNDED_JERK * calm)):
        costs = cost * steadied[order:]
        problem.add_absolute(problem.derivative(order, moves, _TURN), costs, costs, rounded)
    if goal.settings.stabilises:
        problem.add_absolute(problem.derivative(1, moves, _TURN), _velocity_cost(goal, -1), _velocity_cost(goal, 1))
        least, most = goal.explored
        problem.add_absolute(problem.position(offsets - least, _TURN), _BEYOND, 0)
        problem.add_absolute(problem.position(offsets - most, _TURN), 0, _BEYOND)


def _velocity_cost(goal: Goal, way: int) -> Array:
    """Of moving forward (1) or backward (-1) about each axis."""
    unmeant = 1 - goal.pans(way)
    usual = _LOCKED_VELOCITY if goal.is_locked else _VELOCITY * goal.settings.smoothness * unmeant
    return usual + goal.calm**3 * (_AGAINST * goal.turns_quickly(-way) * unmeant + _AT_REST * goal.rests[:, None] ** 4)


def _price_tilts(problem: PathProblem, level: Level, virtual: Rotation) -> None:
    rolls, slopes = level.tilt_of(virtual)
    misses = _of_turns((level.sights @ slopes[..., None]).swapaxes(1, 2), wrapped(rolls - level.rolls)[:, None])
    costs = _LEVEL * level.shares[:, None] ** 4
    problem.add_absolute(misses, costs, costs)


def _bound(problem: PathProblem, goal: Goal, turns: Rotation, crops: Array, limits: Array) -> None:
    """The border stays in the source, and the crop within its limits, which are ten times as firm."""
    room = goal.rig.room(turns, crops)
    of_crop = np.broadcast_to([[0, 0, 0, 10], [0, 0, 0, -10]], (len(crops), 2, 4))
    spare = np.column_stack([room.spare, 10 * crops, 10 * (limits - crops)])
    problem.add_absolute(Linear(np.concatenate([room.slopes, of_crop], axis=1), spare), _BOUND, 0)


def _of_turns(slopes: Array, offsets: Array) -> Linear:
    return Linear(np.pad(slopes, ((0, 0), (0, 0), (0, 1))), offsets)
