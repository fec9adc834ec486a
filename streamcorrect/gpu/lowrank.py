"""`people.lowrank` for a batch on a device."""

import torch
from torch import Tensor

from streamcorrect.people.lowrank import RANKS, SMALLEST_RESIDUAL


def reconstruct(flow: Tensor, confidence: Tensor) -> Tensor:
    planes, trust = flow.permute(0, 3, 1, 2), confidence.permute(0, 3, 1, 2)
    ordered = trust.flatten(1).sort(dim=1).values
    median = ordered[:, ordered.shape[1] // 2 - 1 : ordered.shape[1] // 2 + 1].mean(dim=1)
    trust = (trust / (median[:, None, None, None] + 1e-9)).clamp(0, 1) ** 2
    fitted, weights = torch.zeros_like(planes), trust
    for rank in RANKS:
        rest = blended = fitted + weights * (planes - fitted)
        for _ in range(rank):
            rest = rest - _strongest_mode(rest) @ rest
        fitted = blended - rest
        weights = trust * SMALLEST_RESIDUAL / (fitted - planes).abs().clamp(min=SMALLEST_RESIDUAL)
    keep = (2 * trust - 1).clamp(0, 1)
    return (keep * planes + (1 - keep) * fitted).permute(0, 2, 3, 1)


def _strongest_mode(matrices: Tensor) -> Tensor:
    """The projector onto it, as the 64th power of the Gram matrix. PyTorch's eigensolvers wait for the device."""
    power = _unit_trace(matrices @ matrices.mT)
    for _ in range(2):
        power = _unit_trace(torch.linalg.matrix_power(power, 8))
    return power


def _unit_trace(matrices: Tensor) -> Tensor:
    return matrices / (matrices.diagonal(dim1=-2, dim2=-1).sum(dim=-1)[..., None, None] + 1e-30)
