"""The most likely lens of a family, and how far to trust it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.lens.estimation.cues import SECTORS, Cue
from streamcorrect.lens.estimation.distortion import Distortion

Family = Callable[[Array], Distortion]  # of parameters whose prior is a standard normal

_GROUPS = SECTORS + 4
_ROUNDS = 7
_NUDGE = 1e-4
# Neighbouring items are not independent, so the evidence is discounted against the prior.
_TEMPER = 0.5


@dataclass(frozen=True)
class Fit:
    family: Family
    parameters: Array
    covariance: Array
    cost: float

    @property
    def distortion(self) -> Distortion:
        return self.family(self.parameters)


def group_costs(cues: Sequence[Cue], distortion: Distortion) -> Array:
    return sum((np.bincount(cue.groups, cue.costs(distortion), _GROUPS) for cue in cues), np.zeros(_GROUPS))


def fit(cues: Sequence[Cue], family: Family, start: Array) -> Fit:
    """Reweighted Gauss-Newton. Where the evidence does not reach, as in the corners, the prior holds a parameter."""
    parameters, identity = start.astype(float), np.eye(len(start))
    for _ in range(_ROUNDS):
        curvature, slopes = identity.copy(), np.zeros((_GROUPS, len(start)))
        for cue in cues:
            cue.refit(family(parameters))
            residuals = cue.residuals(family(parameters))
            nudged = np.stack([cue.residuals(family(parameters + _NUDGE * axis)) for axis in identity], axis=1)
            jacobian = (nudged - residuals[:, None]) / _NUDGE
            weights = 2 * _TEMPER * cue.influence(residuals)
            curvature += np.tensordot(weights, jacobian @ jacobian.swapaxes(1, 2), axes=1)
            np.add.at(slopes, cue.groups, weights[:, None] * (jacobian @ residuals[..., None])[..., 0])
        step = np.linalg.solve(curvature, parameters + slopes.sum(axis=0))
        parameters = parameters - step
        if step @ curvature @ step < 0.02:
            break
    # The sandwich term grows when groups of evidence disagree with each other.
    inverse = np.linalg.inv(curvature)
    covariance = inverse + 4 * inverse @ slopes.T @ slopes @ inverse
    cost = group_costs(cues, family(parameters)).sum() + parameters @ parameters / 2 / _TEMPER
    return Fit(family, parameters, covariance, float(cost))
