"""The paper's low-rank prior: a correction flow is nearly of rank four, so its sure parts can fill in the rest."""

import numpy as np

from streamcorrect.arrays import Array

# The rank grows from round to round. Given all four at once, the spare ones would fit the very errors to be replaced.
_RANKS = (1, 1, 1, 2, 2, 3, 4, 4)
_SMALLEST_RESIDUAL = 0.02  # in view units; below it the L1 fit is treated as least squares
_SURE = 0.5  # of the median confidence; large flows have less confidence, and must not be flattened for that


def reconstruct(flow: Array, confidence: Array) -> Array:
    """The flow (rows, cols, 2) with its unsure values replaced by a confidence-weighted L1 fit of rank four."""
    planes, trust = np.moveaxis(flow, -1, 0), np.moveaxis(confidence, -1, 0)
    trust = (trust / (_SURE * np.median(trust) + 1e-9)).clip(0, 1) ** 2
    fitted, weights = np.zeros_like(planes), trust
    for rank in _RANKS:
        blended = fitted + weights * (planes - fitted)
        basis = np.linalg.eigh(blended @ blended.swapaxes(1, 2))[1][..., -rank:]
        fitted = basis @ (basis.swapaxes(1, 2) @ blended)
        weights = trust * _SMALLEST_RESIDUAL / np.maximum(np.abs(fitted - planes), _SMALLEST_RESIDUAL)
    keep = (2 * trust - 1).clip(0, 1)
    return np.moveaxis(keep * planes + (1 - keep) * fitted, 0, -1)
