"""What rotation leaves, such as a walk's parallax: a cubic field that takes out only the quick part of it."""

import numpy as np

from streamcorrect.analysis.motion.fields import POWERS, residual_terms
from streamcorrect.analysis.motion.pace import steps_of
from streamcorrect.arrays import Array, Units
from streamcorrect.geometry.banded import PathProblem
from streamcorrect.lens.model import Lens

QUICK = 0.15  # seconds; slower changes are the scene's own
NO_KINK = np.zeros((len(POWERS), 3))

_DEGREES = POWERS.sum(axis=1)
_RIDGE = np.diag(np.array([0.3, 0.3, 0.5, 1.0])[_DEGREES])  # in points that saw nothing
_FEWEST_POINTS = 16
_ROUNDS = 4
# RMS shares of the frame's diagonal: of a shift, of a shear, and of the terms that bend lines.
_LIMITS = (0.02, 0.006, 0.002)
_MEAN_SQUARES = 1 / (2 * POWERS + 1).prod(axis=1)


def robust_weights(misses: Array) -> Array:
    lengths = np.linalg.norm(misses, axis=1)
    return 1 / (1 + (lengths / (1.5 * np.median(lengths) + 1e-9)) ** 2) ** 2


def kink_field(places: Units, kinks: Array) -> Array:
    """The terms (terms, 3) that fit most points' changes of velocity."""
    if len(places) < _FEWEST_POINTS:
        return NO_KINK
    terms, field = residual_terms(places), NO_KINK
    for _ in range(_ROUNDS):
        weighted = terms.T * robust_weights(kinks - terms @ field)
        field = np.linalg.solve(weighted @ terms + _RIDGE, weighted @ kinks)
    return field


def residuals(times: Array, kinks: Array) -> Array:
    """The small displacements (frames, terms, 3) that change velocity as `kinks` do at each frame."""
    moves = np.cumsum(kinks[:-1], axis=0) * steps_of(times)[:, None, None]
    found = np.empty_like(kinks)
    for term in range(len(POWERS)):
        problem = PathProblem(steps_of(times), 3)
        problem.near(np.zeros(3), np.ones(3))
        problem.gentle(-moves[:, term], np.full(3, QUICK**4))
        found[:, term] = problem.solved()
    return found


def bounded(residual: Array, lens: Lens) -> Array:
    """Softly, so that lines stay straight whatever the points did."""
    diagonal, kinds = np.hypot(*np.divide(lens.size, lens.focal)), np.minimum(_DEGREES, 2)
    squares = np.bincount(kinds, np.square(residual).sum(axis=1) * _MEAN_SQUARES)
    return residual * ((1 + (squares / (diagonal * np.array(_LIMITS)) ** 2) ** 2) ** -0.25)[kinds, None]
