"""What rotation leaves, such as a walk's parallax, as a cubic field over the frame."""

from functools import lru_cache

import numpy as np

from streamcorrect.analysis.motion.fields import POWERS, Shutter, residual_terms
from streamcorrect.analysis.motion.rotation import lengths
from streamcorrect.arrays import Array, Rays, Units
from streamcorrect.geometry.mesh import to_pixels, unit_grid
from streamcorrect.lens.model import Lens

_RIDGE = np.diag(np.array([0.3, 0.3, 0.5, 1.0])[POWERS.sum(axis=1)])  # in points that saw nothing
_FEWEST_POINTS = 16
_ROUNDS = 4
_GRID = 0.92 * unit_grid((9, 9)).reshape(-1, 2)
_FIT_TO_GRID = np.linalg.pinv(residual_terms(_GRID))


def robust_weights(misses: Array) -> Array:
    sizes = lengths(misses)
    return 1 / (1 + (sizes / (1.5 * np.median(sizes) + 1e-9)) ** 2) ** 2


def fitted_field(places: Units, accelerations: Rays) -> tuple[Array, Array]:
    """The terms (terms, 3) that fit most points; and the coverage (terms, terms), which takes any true field to the one
    that these points would have shown."""
    field = np.zeros((len(POWERS), 3))
    if len(places) < _FEWEST_POINTS:
        return field, np.zeros_like(_RIDGE)
    terms = residual_terms(places)
    for _ in range(_ROUNDS):
        weighted = terms.T * robust_weights(accelerations - terms @ field)
        gram = weighted @ terms
        field = np.linalg.solve(gram + _RIDGE, weighted @ accelerations)
    return field, np.linalg.solve(gram + _RIDGE, gram)


def field_of(shutter: Shutter, lens: Lens) -> Array:
    """The terms (..., terms, 3) by which rays turn under small rotations that vary across the frame."""
    places = np.broadcast_to(_GRID, (*shutter.rotations.shape[:-2], *_GRID.shape))
    return _FIT_TO_GRID @ np.cross(shutter.rotations_at(places), _grid_rays(lens))


def field_of_matrices(matrices: Array, lens: Lens) -> Array:
    """The terms by which rays turn when a little of some matrices (..., 3, 3) is added to the identity."""
    rays = _grid_rays(lens)
    moves = rays @ matrices.swapaxes(-1, -2)
    return _FIT_TO_GRID @ (moves - rays * (moves * rays).sum(axis=-1, keepdims=True))


@lru_cache(maxsize=4)
def _grid_rays(lens: Lens) -> Rays:
    return lens.rays(to_pixels(_GRID, lens.size))
