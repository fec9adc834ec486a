"""A whole shot's path and crop, found together: as steady as may be, with no blank and no needless crop.

Velocity, acceleration and jerk each cost their absolute value, so the path is made of holds, steady pans and eased
changes (Grundmann et al. 2011). Moving the way that the real camera is going costs nothing, so pans are kept whole.
Moving against it costs much, so nothing swings before a turn or after it. Each round takes the room around the last
round's path to be linear, and solves for three small turns and a change of crop at every frame.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d, percentile_filter
from scipy.spatial.transform import Rotation

from streamcorrect.analysis.motion.rotation import lengths
from streamcorrect.arrays import Array
from streamcorrect.geometry.banded import Linear, PathProblem
from streamcorrect.plan.camera.curves import envelope, ramp, smoothed
from streamcorrect.plan.camera.level import Level, tilt
from streamcorrect.plan.camera.outline import Room
from streamcorrect.plan.camera.rig import Rig
from streamcorrect.settings import Settings

# Costs, against the square of the radians by which the view is off where the real camera pointed.
_VELOCITY, _ACCELERATION, _JERK = 0.02, 0.02, 0.06  # at a smoothness of 1
_ROUNDED_JERK = 2.0  # less than this costs its square, which spreads a change of speed over more time
_CALMEST = 5.0
_LOCKED_VELOCITY = 0.6
_AGAINST = 5.0  # more for velocity against a quick turn
_BEYOND = 300.0  # of pointing where the real camera never did
_CROP_PRICE, _CROP_SQUARED = 0.06, 0.2  # for each radian of half the view
_CROP_VELOCITY, _CROP_ACCELERATION = 5.0, 2.0  # squared, so that it takes some ten seconds to come and go
_FASTEST_ZOOM = 0.02  # of the crop in a second
_LEVEL = 0.5
_PINNED, _BOUND = 1e5, 1e8
_CAUTION = 30.0  # against any change in the later rounds, or they might never settle

_PAN, _QUICK, _VIOLENT = np.radians([2.5, 30, 100])  # a second
_AROUND, _LOCKED_AROUND, _LEEWAY = 3.0, 120.0, np.radians(0.3)  # seconds; and radians
_TREND = 0.5  # seconds, at a smoothness of 1
_HOLD = 8.0  # seconds over which a locked view would rather crop than move
_FIRST_SMOOTHING, _FIRST_OFFSET = 0.15, 0.08  # seconds and radians, of the first guess
_USUAL, _TIMES_USUAL, _LASTING = 40, 3.2, 6.0  # so many times this percentile of so many seconds' shake is cropped for
_ROUNDS, _SETTLED = 4, 6e-3
_SEGMENT, _AHEAD, _JOINT = 2400, 600, 3  # frames: solved at once, solved again with the next, and shared with it
_TURN, _CROP = slice(0, 3), slice(3, 4)


@dataclass(frozen=True, eq=False)
class _Goal:
    """Arrays have a row for each frame."""

    rig: Rig
    level: Level | None
    limits: Array  # of the crop

    def part(self, frames: slice) -> "_Goal":
        return _Goal(self.rig.part(frames), self.level and self.level.part(frames), self.limits[frames])

    @property
    def reference(self) -> Rotation:
        """The turns that only level the view."""
        return self.level.turns if self.level else Rotation.identity(len(self.limits))


def plan_path(rig: Rig, level: Level | None, limits: Array, settings: Settings) -> tuple[Rotation, Array]:
    """Each frame's turn and crop, which stays within its limit. A long shot is solved a segment at a time."""
    goal, count = _Goal(rig, level, limits), len(limits)
    turns, crops, first = np.zeros((count, 3)), np.zeros(count), 0
    while True:
        frames, joint = slice(first, min(first + _SEGMENT, count)), slice(first, first + _JOINT * (first > 0))
        turns[frames], crops[frames] = _solved(goal.part(frames), settings, turns[joint], crops[joint])
        if frames.stop == count:
            return Rotation.from_rotvec(turns), crops
        first = frames.stop - _AHEAD


def _solved(goal: _Goal, settings: Settings, pinned_turns: Array, pinned_crops: Array) -> tuple[Array, Array]:
    """Its first few frames may be pinned."""
    rig, pinned = goal.rig, len(pinned_crops)
    limits = _affordable(goal, settings)
    limits = np.maximum(limits, np.max(pinned_crops, initial=0) * np.exp(-np.arange(len(limits)) * rig.period / 5))
    limits = np.minimum(limits, goal.limits)
    guess = (goal.reference * Rotation.from_rotvec(_unshaken(goal, settings, _FIRST_SMOOTHING))).as_rotvec()
    guess[:pinned] = pinned_turns
    turns, crops = Rotation.from_rotvec(guess), np.append(pinned_crops, limits[pinned:] / 2)
    for attempt in range(_ROUNDS):
        problem = _problem(goal, settings, turns, crops)
        caution = np.where(np.arange(len(crops)) < pinned, _PINNED**2, _CAUTION * max(attempt - 1, 0) ** 4)
        problem.add_square(problem.position(np.zeros((len(crops), 4))), caution[:, None])
        problem.add_absolute(_bounds(rig.room(turns, crops), crops, limits), _BOUND, 0)
        changes = problem.solved(1e-7 if attempt else 1e-4)
        turns, crops = turns * Rotation.from_rotvec(changes[:, :3]), (crops + changes[:, 3]).clip(0, goal.limits)
        if attempt and np.abs(changes[:, :3]).max() < _SETTLED:
            break
    return turns.as_rotvec(), crops


def _bounds(room: Room, crops: Array, limits: Array) -> Linear:
    """What must not be negative."""
    of_crop = np.broadcast_to([[0, 0, 0, 10], [0, 0, 0, -10]], (len(crops), 2, 4))  # these outweigh the border's
    spare = np.column_stack([room.spare, 10 * crops, 10 * (limits - crops)])
    return Linear(np.concatenate([room.slopes, of_crop], axis=1), spare)


def _problem(goal: _Goal, settings: Settings, turns: Rotation, crops: Array) -> PathProblem:
    rig, level = goal.rig, goal.level
    problem, virtual = PathProblem(rig.steps, 4), (rig.real * turns).as_matrix()
    problem.add_price(np.array([0, 0, 0, _CROP_PRICE * rig.half_view]))
    problem.add_square(problem.position(crops[:, None], _CROP), _CROP_SQUARED * rig.half_view)
    problem.add_square(problem.derivative(1, np.diff(crops)[:, None], _CROP), _CROP_VELOCITY)
    problem.add_square(problem.derivative(2, np.diff(crops)[:, None], _CROP), _CROP_ACCELERATION)
    zooming = _FASTEST_ZOOM * rig.steps
    problem.add_absolute(problem.derivative(1, (np.diff(crops) + zooming)[:, None], _CROP), _BOUND, 0)
    problem.add_absolute(problem.derivative(1, (np.diff(crops) - zooming)[:, None], _CROP), 0, _BOUND)

    # With no stabiliser, only the horizon may turn the view, and only about its own axis.
    steadied = np.ones((len(crops), 3))
    offsets = (goal.reference.inv() * turns).as_rotvec()
    speeds = lengths(smoothed(rig.rotations, _FIRST_SMOOTHING / rig.period)) / rig.period
    violence = envelope((speeds / _VIOLENT) ** 4, 1 / rig.period)  # no view can stray far from a spinning camera
    problem.add_square(problem.position(offsets, _TURN), 1 + violence[:, None])
    if not settings.stabilises:
        axes = level.axes if level else np.zeros((len(crops), 3))
        across = np.eye(3) - axes[:, :, None] * axes[:, None]
        problem.add_square(_of_turns(across, (across @ offsets[..., None])[..., 0]), _PINNED)
        steadied = np.outer(level.shares if level else 0 * crops, [0, 0, 1])
    if len(crops) > 1:
        moves = Rotation.from_matrix(virtual[:-1].swapaxes(1, 2) @ virtual[1:]).as_rotvec()
        calm = _calm(settings)
        if settings.stabilises:
            problem.add_absolute(problem.derivative(1, moves, _TURN), *_velocity_costs(goal, settings))
            least, most = _explored(goal, settings)
            problem.add_absolute(problem.position(offsets - least, _TURN), _BEYOND, 0)
            problem.add_absolute(problem.position(offsets - most, _TURN), 0, _BEYOND)
        for order, cost, rounded in ((2, _ACCELERATION, 0), (3, _JERK * calm**2, _ROUNDED_JERK * calm)):
            costs = cost * calm**2 * steadied[order:]
            problem.add_absolute(problem.derivative(order, moves, _TURN), costs, costs, rounded)
    if level:
        sights = virtual @ level.sights
        rolls, slopes = tilt((level.downs[:, None] @ sights)[:, 0])
        misses = (rolls - level.rolls + np.pi) % (2 * np.pi) - np.pi
        term = _of_turns((level.sights @ slopes[..., None]).swapaxes(1, 2), misses[:, None])
        problem.add_absolute(term, *[_LEVEL * level.shares[:, None] ** 4] * 2)
    return problem


def _calm(settings: Settings) -> float:
    """The smoothness. Beyond a point, more only holds the view for longer, which a larger crop would be needed for."""
    return min(settings.smoothness, _CALMEST)


def _of_turns(slopes: Array, offsets: Array) -> Linear:
    return Linear(np.pad(slopes, ((0, 0), (0, 0), (0, 1))), offsets)


def _velocity_costs(goal: _Goal, settings: Settings) -> tuple[Array, Array]:
    """Of moving backward and forward about each axis."""
    is_locked = settings.stabilise == "locked"
    calm = _calm(settings)
    rates, span = _moves(goal) / goal.rig.steps[:, None], _TREND * calm**0.5 / goal.rig.period
    trend, brisk = smoothed(rates, span), smoothed(rates, _FIRST_SMOOTHING / goal.rig.period)
    turning = smoothed(brisk * ramp(np.abs(brisk), _QUICK / 2, _QUICK), 1.5 * span)  # only the quick turns nearby

    def cost(way: int) -> Array:
        pans = ramp(way * trend, _PAN / 3, 2 * _PAN)
        against = _AGAINST * calm**3 * ramp(-way * turning, 0, _PAN) * (1 - pans)
        return against + (_LOCKED_VELOCITY if is_locked else _VELOCITY * settings.smoothness * (1 - pans))

    return cost(-1), cost(1)


def _explored(goal: _Goal, settings: Settings) -> tuple[Array, Array]:
    """How far back and forth the real camera points in the seconds around each frame. The view goes no farther, so it
    takes no run-up to a turn and does not overshoot it."""
    angles = _angles(goal)
    seconds = _LOCKED_AROUND if settings.stabilise == "locked" else _AROUND * max(settings.smoothness, 1)
    steady, window = smoothed(angles, _FIRST_SMOOTHING / goal.rig.period), round(seconds / goal.rig.period) | 1
    least, most = (extreme(steady, window, axis=0) for extreme in (minimum_filter1d, maximum_filter1d))
    return least - _LEEWAY - angles, most + _LEEWAY - angles


def _moves(goal: _Goal) -> Array:
    """Of the levelled real camera, from each frame to the next."""
    poses = goal.rig.real * goal.reference
    return (poses[:-1].inv() * poses[1:]).as_rotvec() if goal.level else goal.rig.rotations[1:]


def _angles(goal: _Goal) -> Array:
    return np.cumsum(np.vstack([np.zeros(3), _moves(goal)]), axis=0)


def _unshaken(goal: _Goal, settings: Settings, seconds: float, most: float = _FIRST_OFFSET) -> Array:
    """Roughly the turns that would take out what is quicker than so many seconds."""
    if not settings.stabilises or len(goal.limits) < 2:
        return np.zeros((len(goal.limits), 3))
    moves, span = _moves(goal), seconds / goal.rig.period
    offsets = np.cumsum(np.vstack([np.zeros(3), smoothed(moves, span) - moves]), axis=0)
    offsets -= smoothed(offsets, 4 * span)
    return offsets / (1 + (lengths(offsets)[:, None] / most) ** 4) ** 0.25


def _affordable(goal: _Goal, settings: Settings) -> Array:
    """The crop that levelling and following need, and that the usual shake does. So a lone bump is let through."""
    period, halfway = goal.rig.period, goal.limits / 2
    room = goal.rig.room(goal.reference, halfway)
    bare = (halfway + room.shortfall).clip(0)
    if settings.stabilise == "locked":
        angles = _angles(goal)
        turns = smoothed(angles, _HOLD / period) - angles
    else:
        turns = _unshaken(goal, settings, _TREND * settings.smoothness**0.5, 1)
    shaken = halfway + room.after(turns).shortfall
    window = min(round(_LASTING / period) + 1, len(bare))
    usual, usually_bare = (percentile_filter(each, _USUAL, window) for each in (shaken, bare))
    wanted = np.maximum(bare if not settings.stabilises else 0, 1.1 * usually_bare)
    return envelope(wanted + _TIMES_USUAL * (usual - usually_bare).clip(0) + 0.02, window)
