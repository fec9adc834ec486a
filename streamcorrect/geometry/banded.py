"""Convex programs over a path in time. Each frame is tied only to its neighbours, so their matrices are banded."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.linalg import solveh_banded

from streamcorrect.arrays import Array

_HIGHEST_ORDER = 3
_MOST_STEPS = 80
_FIRST_GAP, _FIRST_FORCE = 100.0, 1000.0
_STIFFEST = 1e10  # times a weight of 1; beyond it, doubles would not hold the other terms


@dataclass(frozen=True, eq=False)
class Derivative:
    """Of some columns of a path, once x is added to it: offsets + a stencil over x at some frames in a row."""

    stencils: Array  # (rows, taps)
    offsets: Array  # (rows, columns)
    columns: slice

    @property
    def gains(self) -> Array:
        return np.square(self.stencils).sum(axis=1, keepdims=True)

    def at(self, x: Array) -> Array:
        taps = (tap[:, None] * x[first : first + len(tap), self.columns] for first, tap in enumerate(self.stencils.T))
        return sum(taps, self.offsets)

    def add_to(self, bands: Array, gradient: Array, stiffness: Array, forces: Array) -> None:
        """A spring that pulls with these `forces` at x = 0."""
        width, rows = gradient.shape[1], len(self.stencils)
        for first, tap in enumerate(self.stencils.T):
            frames, scaled = slice(first, first + rows), stiffness * tap[:, None]
            gradient[frames, self.columns] += forces * tap[:, None]
            for apart, other in enumerate(self.stencils.T[first:]):
                bands[apart * width, frames, self.columns] += scaled * other[:, None]


@dataclass(frozen=True, eq=False)
class Linear:
    """Some values at each frame: offsets + slopes · x."""

    slopes: Array  # (frames, values, width)
    offsets: Array  # (frames, values)

    @property
    def gains(self) -> Array:
        return np.ones((1, 1))

    def at(self, x: Array) -> Array:
        return self.offsets + (self.slopes @ x[..., None])[..., 0]

    def add_to(self, bands: Array, gradient: Array, stiffness: Array, forces: Array) -> None:
        gradient += (forces[:, None] @ self.slopes)[:, 0]
        blocks, width = self.slopes.swapaxes(1, 2) @ (self.slopes * stiffness[..., None]), gradient.shape[1]
        for below in range(width):
            bands[below, :, : width - below] += np.diagonal(blocks, -below, 1, 2)


Term = Derivative | Linear


class PathProblem:
    """The changes x (frames, width) to a path that minimise a sum of costs. `steps` are the seconds between frames."""

    def __init__(self, steps: Array, width: int) -> None:
        self._steps, self._shape = np.asarray(steps, float), (len(steps) + 1, width)
        self._bands = np.zeros((_HIGHEST_ORDER * width + 1, *self._shape))  # LAPACK's lower form
        self._gradient = np.zeros(self._shape)
        self._absolute: list[tuple[Term, Array, Array, Array]] = []

    def position(self, offsets: Array, columns: slice = slice(None)) -> Derivative:
        return Derivative(np.ones((len(offsets), 1)), offsets, columns)

    def derivative(self, order: int, moves: Array, columns: slice = slice(None)) -> Derivative:
        """Velocity, acceleration or jerk, for a path that already `moves` so far from each frame to the next."""
        steps = self._steps[:, None]
        stencils, offsets = np.array([-1, 1]) / steps, moves / steps
        for _ in range(order - 1):
            steps = (steps[1:] + steps[:-1]) / 2
            stencils = (np.pad(stencils[1:], ((0, 0), (1, 0))) - np.pad(stencils[:-1], ((0, 0), (0, 1)))) / steps
            offsets = np.diff(offsets, axis=0) / steps
        return Derivative(stencils, offsets, columns)

    def add_price(self, prices: Array) -> None:
        """prices · x"""
        self._gradient += prices

    def add_square(self, term: Term, weights: Array | float) -> None:
        """weights · term²"""
        stiffness = np.minimum(2 * weights, _STIFFEST / term.gains)
        term.add_to(self._bands, self._gradient, stiffness, stiffness * term.offsets)

    def add_absolute(self, term: Term, below: Array | float, above: Array | float, rounded: float = 0) -> None:
        """|term|, at one price `below` zero and another `above`. A high price on one side alone makes a bound. Within
        `rounded` of zero the cost is a square instead, as Huber's is."""
        if term.offsets.size:
            below, above = (np.broadcast_to(price, term.offsets.shape) + 1e-7 for price in (below, above))
            give = term.gains / _STIFFEST + rounded / np.maximum(below, above)
            self._absolute.append((term, below.ravel(), above.ravel(), give.ravel()))

    def solved(self, gap: float = 1e-7) -> Array:
        """By the primal-dual interior-point method, until each pair's product is as small as `gap`.

        Each absolute term is the difference of two positive parts. Its force lies between its two prices, and the
        room that the force has on either side is that part's dual.
        """
        if not self._absolute:
            return self._solution(self._bands, self._gradient)
        terms = [term for term, *_ in self._absolute]
        spans = [slice(*ends) for ends in pairwise(np.cumsum([0, *(term.offsets.size for term in terms)]))]
        below, above, give = (np.concatenate([each[part] for each in self._absolute]) for part in (1, 2, 3))
        offsets = np.concatenate([term.offsets.ravel() for term in terms])
        inset = np.minimum((below + above) / 2, _FIRST_FORCE)
        forces = np.clip(0, inset - below, above - inset)
        duals = np.stack([above - forces, below + forces])
        parts = _FIRST_GAP / duals + np.stack([offsets, -offsets]).clip(0) * (duals < _FIRST_FORCE)
        x, centring = np.zeros(self._shape), 0.3
        for _ in range(_MOST_STEPS):
            mean_gap = float(np.vdot(parts, duals)) / parts.size
            centred, slopes = centring * mean_gap / duals, parts / duals
            stiffness = 1 / (slopes[0] + slopes[1] + give)
            rests = centred[0] - centred[1] + give * forces
            pulls = forces + stiffness * (offsets - rests)
            bands, gradient = self._bands.copy(), self._gradient.copy()
            for term, span in zip(terms, spans, strict=True):
                term.add_to(bands, gradient, *(each[span].reshape(term.offsets.shape) for each in (stiffness, pulls)))
            target = self._solution(bands, gradient)
            more_force = stiffness * (np.concatenate([term.at(target).ravel() for term in terms]) - rests)
            more_duals = np.stack([-more_force, more_force])
            more_parts = centred - parts - slopes * more_duals
            step = 0.98 / max(-(more_parts / parts).min(), -(more_duals / duals).min(), 0.98)
            x += step * (target - x)
            if mean_gap < gap and step > 0.5:
                break
            forces += step * more_force
            duals += step * more_duals
            parts += step * more_parts
            centring = min(max((1 - step) ** 2, 0.02), 0.5)
        return x

    def _solution(self, bands: Array, gradient: Array) -> Array:
        lower = bands.reshape(len(bands), -1)[: gradient.size]
        return solveh_banded(lower, -gradient.ravel(), lower=True, check_finite=False).reshape(self._shape)
