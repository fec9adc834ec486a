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
        """At each knot, given the measurements (n, columns)."""
        count, links = len(self.links) + 1, self.links
        sums = np.column_stack([self._gathered((weights + _LEAST_WEIGHT) * column) for column in values.T])
        diagonal = self._gathered(weights + _LEAST_WEIGHT) + np.append(0, links) + np.append(links, 0)
        return solveh_banded(np.stack([diagonal, np.append(-links, 0)])[:count], sums, lower=True)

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
