"""The paper's low-rank prior: a correction flow is nearly of rank four, so its sure parts can fill in the rest."""

import numpy as np

from streamcorrect.arrays import Array

RANK = 4
_ROUNDS = 4
_SMALLEST_RESIDUAL = 1e-3  # in view units; below it the L1 fit is treated as least squares
_RIDGE = 1e-6


def reconstruct(flow: Array, confidence: Array) -> Array:
    """The flow (rows, cols, 2) with its unsure values replaced by a confidence-weighted L1 fit of rank four."""
    planes, trust = np.moveaxis(flow, -1, 0).astype(float), np.moveaxis(confidence, -1, 0).astype(float)
    trust = (trust / (np.median(trust) + 1e-9)).clip(0, 1) ** 2
    right = np.linalg.svd(planes * trust, full_matrices=False)[2][:, :RANK].swapaxes(1, 2)
    weights = trust
    for _ in range(_ROUNDS):  # alternating least squares, reweighted toward L1
        left = _fit(planes, weights, right)
        right = _fit(planes.swapaxes(1, 2), weights.swapaxes(1, 2), left)
        fitted = left @ right.swapaxes(1, 2)
        weights = trust * _SMALLEST_RESIDUAL / np.maximum(np.abs(fitted - planes), _SMALLEST_RESIDUAL)
    keep = (2 * trust - 1).clip(0, 1)
    return np.moveaxis(keep * planes + (1 - keep) * fitted, 0, -1)


def _fit(planes: Array, weights: Array, basis: Array) -> Array:
    """Each row's weighted least-squares coefficients in `basis` (2, cols, rank)."""
    weighted = weights[..., None] * basis[:, None]  # (2, rows, cols, rank)
    normal = weighted.swapaxes(2, 3) @ basis[:, None]
    ridge = (_RIDGE * np.trace(normal, axis1=2, axis2=3)[..., None, None] + 1e-30) * np.eye(basis.shape[2])
    return np.linalg.solve(normal + ridge, weighted.swapaxes(2, 3) @ planes[..., None])[..., 0]
