"""The solvers' energies, in a form that a network can be trained on.

Flows are (b, 2, rows, cols), in view units. `half` (b, 2) is the view's half-width and half-height, in half-diagonals.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from streamcorrect.arrays import Array
from streamcorrect.geometry.terms import AXIS_LINE_WEIGHT, TILT_WEIGHT
from streamcorrect.networks.line_maps import resampled

HD_HALF_DIAGONAL = 1101  # pixels
_MOST_LINES, _LINE_POINTS = 40, 9


def line_table(curves: Array) -> Array:
    """The first curves (n, any, 2), in an array of one shape. Its spare rows are zero."""
    table = np.zeros((_MOST_LINES, _LINE_POINTS, 2), np.float32)
    table[: len(curves)] = resampled(curves[:_MOST_LINES], _LINE_POINTS)
    return table


def half_of(aspect: Tensor) -> Tensor:
    return functional.normalize(torch.stack([aspect, torch.ones_like(aspect)], dim=1))


def flow_at(flow: Tensor, points: Tensor) -> Tensor:
    """At points (b, n, m, 2)."""
    return functional.grid_sample(flow, points, padding_mode="border", align_corners=True).permute(0, 2, 3, 1)


def line_bends(moved: Tensor, half: Tensor) -> Tensor:
    """Each curve's (b, n, points, 2) largest distance from its chord, in pixels at 1080p."""
    offsets = (moved - moved[:, :, :1]) * half[:, None, None] * HD_HALF_DIAGONAL
    along = functional.normalize(offsets[:, :, -1:], dim=-1, eps=1)
    return (offsets[..., 0] * along[..., 1] - offsets[..., 1] * along[..., 0]).abs().amax(dim=2)


def jacobian(flow: Tensor, half: Tensor) -> Tensor:
    """The map's Jacobian in each cell: (b, rows - 1, cols - 1, 2, 2)."""
    moves, (step_x, step_y) = flow * half[..., None, None], _steps(flow, half)
    along_x = functional.avg_pool2d(moves.diff(dim=3), (2, 1), stride=1) / step_x
    along_y = functional.avg_pool2d(moves.diff(dim=2), (1, 2), stride=1) / step_y
    return torch.stack([along_x, along_y], dim=-1).permute(0, 2, 3, 1, 4) + torch.eye(2, device=flow.device)


def distortion(matrix: Tensor, tilt: float = TILT_WEIGHT) -> Tensor:
    """|μ| of matrices (..., 2, 2), with any rotation counted too. Near zero, the stretch is 1 + 2|μ|."""
    a, b, c, d = matrix.flatten(-2).unbind(-1)
    return ((a - d) ** 2 + (b + c) ** 2 + (tilt * (b - c)) ** 2 + 1e-6).sqrt() / (a + d).clamp(min=0.2)


def roughness(field: Tensor, half: Tensor) -> Tensor:
    """The mean squared gradient of a field (b, 1, rows, cols)."""
    step_x, step_y = _steps(field, half)
    return (field.diff(dim=3) / step_x).square().mean() + (field.diff(dim=2) / step_y).square().mean()


def bending(flow: Tensor, half: Tensor) -> Tensor:
    """As `solver.terms.bending`."""
    moves, (step_x, step_y) = flow * half[..., None, None], _steps(flow, half)
    across = flow.new_tensor([1, AXIS_LINE_WEIGHT])[:, None, None]  # v bends level lines, and u upright ones
    xx = moves.diff(n=2, dim=3) / step_x**2 * across
    yy = moves.diff(n=2, dim=2) / step_y**2 * across.flip(0)
    xy = moves.diff(dim=2).diff(dim=3) / (step_x * step_y)
    return xx.square().mean() + yy.square().mean() + 2 * xy.square().mean()


def _steps(field: Tensor, half: Tensor) -> tuple[Tensor, Tensor]:
    x, y = half[..., None, None, None].unbind(1)
    return 2 * x / (field.shape[3] - 1), 2 * y / (field.shape[2] - 1)


def slide_along_edges(flow: Tensor) -> Tensor:
    free = torch.ones_like(flow[0])
    free[0, :, [0, -1]] = 0
    free[1, [0, -1]] = 0
    return flow * free
