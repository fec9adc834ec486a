"""The rotation that takes the world's points from one frame to another."""

import numpy as np

from streamcorrect.arrays import Array, Rays

_GUESSES = 48
_ROUNDS = 5
_FINEST = 0.1  # pixels; the tracker's own noise
_STAYED = 0.3  # pixels
_FEWEST, _LEAST_SHARE = 8, 0.15  # of the points, that must agree to within two pixels
_HABIT = 1.5  # in favour of a camera that goes on resting, or goes on moving


def best_rotation(before: Rays, after: Rays, weights: Array) -> Array:
    """Kabsch's matrix, which takes `after` nearest to `before`."""
    left, _, right = np.linalg.svd((before.T * weights) @ after)
    return left * (1, 1, np.linalg.det(left @ right)) @ right


def turn_between(
    before: Rays, after: Rays, trust: Array, pixel: float, was_resting: bool
) -> tuple[Array, Array] | None:
    """The camera's rotation, and each point's weight in it; None if the points agree on none. `pixel` is in radians."""
    if len(before) < _FEWEST:
        return None
    rotation = _consensus(before, after, trust, pixel)
    stayed = _misses(before, after) < _STAYED * pixel
    agrees = _misses(before, after @ rotation.T) < pixel
    if stayed.sum() >= _FEWEST and (~stayed).sum() >= _FEWEST:
        # Either the world stays while something passes, or it moves behind something that the camera carries.
        moving = _consensus(before[~stayed], after[~stayed], trust[~stayed], pixel)
        followed = ~stayed & (_misses(before, after @ moving.T) < pixel)
        if (followed & ~agrees).sum() > followed.sum() / 2 or (stayed & ~agrees).sum() > stayed.sum() / 2:
            habit = _HABIT if was_resting else 1 / _HABIT
            rests = habit * _presence(before, trust * stayed) >= _presence(before, trust * followed)
            rotation, trust = (np.eye(3), trust * stayed) if rests else (moving, trust * ~stayed)

    for _ in range(_ROUNDS):
        misses = _misses(before, after @ rotation.T)
        near = misses[(misses < 2 * pixel) & (trust > 0)]
        if len(near) < max(_FEWEST, _LEAST_SHARE * len(before)):
            return None
        scale = max(2 * float(np.median(near)), _FINEST * pixel)
        weights = trust / (1 + (misses / scale) ** 2) ** 2  # Geman and McClure's
        rotation = best_rotation(before, after, weights)
    return rotation, weights


def _consensus(before: Rays, after: Rays, trust: Array, pixel: float) -> Array:
    """The best of the rotations that pairs of points give."""
    first = np.linspace(0, len(before) - 1, _GUESSES).astype(int)
    second = (first + 1 + np.arange(_GUESSES) * 37 % (len(before) - 1)) % len(before)
    guesses = _triads(before[first], before[second]).swapaxes(1, 2) @ _triads(after[first], after[second])
    cosines = guesses.reshape(-1, 9) @ (before[:, :, None] * after[:, None]).reshape(-1, 9).T
    return guesses[np.argmax(1 / (1 + 8 * np.abs(1 - cosines) / pixel**2) @ trust)]


def _triads(first: Rays, second: Rays) -> Array:
    axes = np.stack([first + second, first - second, np.cross(first, second)], axis=1)
    return axes / (np.linalg.norm(axes, axis=-1, keepdims=True) + 1e-12)


def _misses(first: Rays, second: Rays) -> Array:
    return np.linalg.norm(first - second, axis=-1)


def _presence(rays: Rays, weights: Array) -> float:
    """How much of the picture some points stand for. The world is the thing that is all around."""
    if np.count_nonzero(weights) < _FEWEST:
        return 0
    spread = np.linalg.det(np.cov(rays[:, :2].T, aweights=weights, bias=True))
    return float(np.sqrt(max(spread, 0) * weights.sum()))
