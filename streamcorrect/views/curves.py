"""How straight lines run across a picture that is not a perspective view."""

from collections.abc import Callable

import numpy as np

from streamcorrect.arrays import Array, Rays, Units

_SAMPLES, _POINTS = 33, 17
_LEAST_SHOWN = 4  # samples
_INSIDE = 0.995  # units


def curves_of(ends: Rays, units_of: Callable[[Rays], Units]) -> tuple[Units, Array]:
    """The longest part in view (n, points, 2) of each line between two rays, and which lines have one."""
    shares = np.linspace(0, 1, _SAMPLES)[:, None]
    dense = units_of(ends[:, :1] + shares * (ends[:, 1:] - ends[:, :1]))
    index, inside = np.arange(_SAMPLES), (np.abs(dense) < _INSIDE).all(axis=-1)
    run_lengths = index - np.maximum.accumulate(np.where(inside, -1, index), axis=1)
    last, length = run_lengths.argmax(axis=1), run_lengths.max(axis=1)
    shown = length >= _LEAST_SHOWN

    where = np.linspace((last - length + 1)[shown], last[shown], _POINTS, axis=1)
    before, after = (
        np.take_along_axis(dense[shown], rounded(where).astype(int)[..., None], axis=1)
        for rounded in (np.floor, np.ceil)
    )
    return before + (where % 1)[..., None] * (after - before), shown


def level_and_upright_lines() -> Rays:
    """The ends of lines all over a wide view. They stand for those that a detector missed."""
    offsets = np.tan(np.radians(np.arange(-55, 56, 10)))
    level = np.array([[[-4, y, 1], [4, y, 1]] for y in offsets])
    ends = np.concatenate([level, level[..., [1, 0, 2]]])
    return ends / np.linalg.norm(ends, axis=-1, keepdims=True)
