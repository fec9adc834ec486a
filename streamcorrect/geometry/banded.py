"""Quadratic programs over a path in time. Each frame is tied only to its neighbours, so their matrices are banded."""

import numpy as np
from scipy.linalg import solveh_banded

from streamcorrect.arrays import Array

_MOST_STEPS = 80
_GAP = 1e-11  # between primal and dual, at which the path is found
_USUAL_STEP = 1 / 30  # seconds


class PathProblem:
    """The changes x (frames, width) to a path that minimise a sum of integrals over time."""

    def __init__(self, steps: Array, width: int) -> None:
        self._steps, self._shape = steps, (len(steps) + 1, width)
        self._period = float(np.median(self._steps)) if len(self._steps) else _USUAL_STEP
        self._bands = np.zeros((2 * width + 1, *self._shape))  # LAPACK's lower form
        self._gradient = np.zeros(self._shape)

    def cost(self, prices: Array) -> None:
        """prices · x"""
        self._gradient += self._period * prices / 2

    def near(self, offsets: Array, weights: Array) -> None:
        """weights · (offsets + x)²"""
        self._squares(np.ones((self._shape[0], 1)), offsets, self._period * weights)

    def along(self, slopes: Array, offsets: Array, weights: Array) -> None:
        """weights · (offsets + slopes · x)², with one of each for each frame"""
        scaled = slopes * (self._period * weights)[:, None]
        _add_blocks(self._bands, scaled[:, :, None] * slopes[:, None])
        self._gradient += scaled * offsets[:, None]

    def slow(self, moves: Array, weights: Array) -> None:
        """weights · velocity², for a path that already `moves` so far from each frame to the next"""
        steps = self._steps[:, None]
        self._squares(np.array([-1, 1]) / steps, moves / steps, weights * steps)

    def gentle(self, moves: Array, weights: Array) -> None:
        """weights · acceleration²"""
        before, after = self._steps[:-1, None], self._steps[1:, None]
        stencils = np.hstack([1 / before, -1 / before - 1 / after, 1 / after])
        bearable = np.minimum(weights, (500 * self._period) ** 4)  # or doubles would not hold the other terms
        self._squares(stencils, moves[1:] / after - moves[:-1] / before, bearable * 2 / (before + after))

    def solved(self) -> Array:
        return self._solution(self._bands, self._gradient)

    def solved_within(self, slopes: Array, margins: Array, stiffness: Array) -> Array:
        """With margins + slopes · x ≥ 0, for `slopes` (frames, bounds, width). To pass a bound costs its `stiffness`
        times the square. This is the primal-dual interior-point method."""
        give = 1 / (stiffness * self._period)
        slacks, forces = np.maximum(margins, 0.01), np.full(margins.shape, 0.01)
        centring = 0.3
        for _ in range(_MOST_STEPS):
            gap = float(np.mean(slacks * forces))
            springs = 1 / (give + slacks / forces)
            rests = centring * gap / forces + slacks - margins
            pulled = slopes.swapaxes(1, 2) * springs[:, None]
            bands = self._bands.copy()
            _add_blocks(bands, pulled @ slopes)
            changes = self._solution(bands, self._gradient - (pulled @ rests[..., None])[..., 0])
            if gap < _GAP:
                break

            gains = (slopes @ changes[..., None])[..., 0]
            new_forces = springs * (rests - gains)
            new_slacks = margins + gains + give * new_forces
            steepest = max((1 - new_forces / forces).max(), (1 - new_slacks / slacks).max())
            step = 0.98 / max(steepest, 0.98)
            forces += step * (new_forces - forces)
            slacks += step * (new_slacks - slacks)
            centring = min(max((1 - step) ** 2, 0.05), 0.5)
        return changes

    def _squares(self, stencils: Array, offsets: Array, weights: Array) -> None:
        """weights · (offsets + a stencil over x at some frames in a row)²"""
        count, width = len(stencils), self._shape[1]
        for first in range(stencils.shape[1] if count else 0):
            scaled = weights * stencils[:, first, None]
            self._gradient[first : first + count] += scaled * offsets
            for second in range(first, stencils.shape[1]):
                self._bands[(second - first) * width, first : first + count] += scaled * stencils[:, second, None]

    def _solution(self, bands: Array, gradient: Array) -> Array:
        lower = bands.reshape(len(bands), -1)[: gradient.size]
        return solveh_banded(lower, -gradient.ravel(), lower=True).reshape(self._shape)


def _add_blocks(bands: Array, blocks: Array) -> None:
    width = blocks.shape[1]
    for below in range(width):
        bands[below, :, : width - below] += np.diagonal(blocks, -below, 1, 2)
