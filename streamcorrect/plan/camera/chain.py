"""A value that wanders at random from one knot to the next, and is measured at some of them."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solveh_banded

from streamcorrect.arrays import Array

_LEAST_WEIGHT = 1e-3


@dataclass(frozen=True, eq=False)
class Chain:
    links: Array  # one over the variance that is gained between each two knots
    at: Array  # each measurement's knot

    def likeliest(self, values: Array, weights: Array) -> Array:
        """At each knot, given the measurements (n, size), with a matrix of weights (n, size, size) for each."""
        count, size = len(self.links) + 1, values.shape[1]
        weights = weights + _LEAST_WEIGHT * np.eye(size)
        sums = np.column_stack([self._gathered(column) for column in (weights @ values[..., None])[..., 0].T])
        bands = np.zeros((size + 1, count, size))
        for row, column in zip(*np.tril_indices(size), strict=True):
            bands[row - column, :, column] = self._gathered(weights[:, row, column])
        bands[0] += (np.append(0, self.links) + np.append(self.links, 0))[:, None]
        bands[size, :-1] = -self.links[:, None]
        return solveh_banded(bands.reshape(size + 1, -1)[: sums.size], sums.ravel(), lower=True).reshape(count, size)

    def variances(self, weights: Array) -> Array:
        """At each knot, from what reaches it from either side."""
        own = self._gathered(weights + _LEAST_WEIGHT)
        return 1 / (own + _carried(self.links, own) + _carried(self.links[::-1], own[::-1])[::-1])

    def _gathered(self, values: Array) -> Array:
        return np.bincount(self.at, values, len(self.links) + 1)


def _carried(links: Array, weights: Array) -> Array:
    reached = [0.0]
    for link, own in zip(links.tolist(), weights.tolist(), strict=False):
        reached.append((reached[-1] + own) * link / (reached[-1] + own + link))
    return np.array(reached)
