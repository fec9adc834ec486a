"""The rotation that takes points from one frame to another. `pixel` is the angle of one, in radians."""

import numpy as np

from streamcorrect.arrays import Array, Rays

FEWEST = 8  # points that can show a rotation

_GUESSES = 48
_ROUNDS = 5
_FINEST = 0.1  # pixels; the tracker's own noise
_LEAST_SHARE = 0.15  # of the points' weight, that must agree to within two pixels


def best_rotation(before: Rays, after: Rays, weights: Array) -> Array:
    """Kabsch's matrix, which takes `after` nearest to `before`."""
    left, _, right = np.linalg.svd((before.T * weights) @ after)
    return left * (1, 1, np.linalg.det(left @ right)) @ right


def consensus(before: Rays, after: Rays, weights: Array, pixel: float) -> Array:
    """Of the rotations that pairs of points give, the one that most points agree with."""
    first = np.linspace(0, len(before) - 1, _GUESSES).astype(int)
    second = (first + 1 + np.arange(_GUESSES) * 37 % (len(before) - 1)) % len(before)
    guesses = _triads(before[first], before[second]).swapaxes(1, 2) @ _triads(after[first], after[second])
    cosines = guesses.reshape(-1, 9) @ (before[:, :, None] * after[:, None]).reshape(-1, 9).T
    return guesses[np.argmax(1 / (1 + 8 * np.abs(1 - cosines) / pixel**2) @ weights)]


def refined(rotation: Array, before: Rays, after: Rays, weights: Array, pixel: float) -> tuple[Array, Array] | None:
    """The rotation nearby that fits best, and each point's weight in it; None if too few points agree with it."""
    for _ in range(_ROUNDS):
        misses = lengths(before - after @ rotation.T)
        is_near = (misses < 2 * pixel) & (weights > 0)
        if is_near.sum() < FEWEST or weights @ is_near < _LEAST_SHARE * weights.sum():
            return None
        scale = max(2 * float(np.median(misses[is_near])), _FINEST * pixel)
        robust = weights / (1 + (misses / scale) ** 2) ** 2  # Geman and McClure's
        rotation = best_rotation(before, after, robust)
    return rotation, robust


def lengths(vectors: Array) -> Array:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def _triads(first: Rays, second: Rays) -> Array:
    axes = np.stack([first + second, first - second, np.cross(first, second)], axis=1)
    return axes / (lengths(axes)[..., None] + 1e-12)
