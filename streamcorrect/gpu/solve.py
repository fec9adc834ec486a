"""`people.quasiconformal` for a batch on a device. The coarse mesh is small enough for dense matrices."""

from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor

from streamcorrect.arrays import Array, Size
from streamcorrect.gpu.transfer import uploaded
from streamcorrect.people.quasiconformal import SIGMA, QuasiConformal
from streamcorrect.solver import beltrami, terms

_SAMPLES = 1024  # on all of a picture's lines, so that every picture's tensors have one shape


class DeviceSolver:
    """b batch, t triangles, s samples on lines, n unknowns: the free coordinates' displacements."""

    def __init__(self, solver: QuasiConformal, mask_size: Size, device: torch.device) -> None:
        grid, place = solver.grid, partial(uploaded, device=device)
        self._grid, self._weights, self.nodes = grid, solver.weights, solver.nodes
        self._identity, self._half, self._free = place(grid.identity), place(grid.half), place(grid.unknowns)
        self._bodies = place(solver.weights.bodies * solver.shape)  # (t, 4, 4)
        self._bending = place(solver.weights.bending * terms.bending(grid).toarray())  # (n, n)

        gradient = grid.free_gradient.toarray().reshape(len(solver.shape), 4, -1)
        touched = np.argsort(~gradient.any(axis=1), axis=1, kind="stable")[:, :6]  # by each triangle
        self._touched, self._gradient = place(touched), place(np.take_along_axis(gradient, touched[:, None], axis=2))
        self._entries = place((touched[:, :, None] * gradient.shape[2] + touched[:, None]).ravel())

        cols, rows = grid.nodes[0] - 1, grid.nodes[1] - 1
        impulses = np.eye(rows * cols).reshape(-1, rows, cols)
        self._smoothing = place(np.array([beltrami.smoothed(grid, cells, SIGMA).ravel() for cells in impulses]))
        self._across, self._down = (
            place(cv2.resize(np.eye(pixels), (cells, pixels), interpolation=cv2.INTER_AREA))
            for pixels, cells in zip(mask_size, (cols, rows), strict=True)
        )

    def sampled(self, segments: Array) -> Array:
        """A table (s, 25) for `solve`: 12 vertices, their weights, and the sample's strength. This runs on the CPU."""
        lines, table = terms.StraightLines(self._grid, segments), np.zeros((_SAMPLES, 25), np.float32)
        stride = max(-(-len(lines.shares) // _SAMPLES), 1)
        strengths = np.sqrt(lines.shares * stride * self._weights.lines)
        kept = np.column_stack([lines.vertices.reshape(-1, 12), lines.weights.reshape(-1, 12), strengths])[::stride]
        table[: len(kept)] = kept
        return table

    def solve(self, masks: Tensor, lines: Tensor, rounds: int, start: Tensor) -> Tensor:
        """Forward flows (b, rows, cols, 2), from the μ of the flows `start`."""
        bodies = (self._down.T @ masks @ self._across).flatten(1).repeat(1, 2)[..., None, None] * self._bodies
        moves = (start * self._half).flatten(1, 2).mT.flatten(1)[:, self._free]  # (b, n)
        for _ in range(rounds):
            moves = self._minimum(bodies + self._energy(moves), self._distances(lines, self._spread(moves)))
        return (self._spread(moves).unflatten(1, (2, -1)).mT / self._half).reshape(start.shape)

    def _spread(self, moves: Tensor) -> Tensor:
        """Every coordinate's displacement."""
        return moves.new_zeros(len(moves), len(self._identity)).index_add(1, self._free, moves)

    def _energy(self, moves: Tensor) -> Tensor:
        """`beltrami.energy` (b, t, 4, 4) of the map's smoothed μ."""
        ux, uy, vx, vy = (self._gradient * moves[:, self._touched][:, :, None]).sum(dim=-1).unbind(-1)
        over, under = (vx + uy, ux - vy), (vx - uy, 2 + ux + vy)  # imaginary and real parts
        cells = (torch.hypot(*over) / (torch.hypot(*under) + 1e-12)).unflatten(1, (2, -1)).mean(dim=1)
        size = (cells @ self._smoothing).clamp(0, beltrami.LARGEST_MU).repeat(1, 2)
        angle = torch.atan2(*over) - torch.atan2(*under)
        p, q, zero = size * angle.cos(), size * angle.sin(), torch.zeros_like(size)
        xx, xy, yy = 1 - 2 * p + size**2, -2 * q, 1 + 2 * p + size**2
        forms = torch.stack([xx, xy, zero, zero, xy, yy, zero, zero, zero, zero, xx, xy, zero, zero, xy, yy], dim=-1)
        return (forms * (self._grid.area / (1 - size**2))[..., None]).unflatten(-1, (4, 4))

    def _distances(self, lines: Tensor, displacement: Tensor) -> Tensor:
        """`StraightLines.distances` (b, s, every coordinate)."""
        vertices, weights, strengths = lines[..., :12].long(), lines[..., 12:24].unflatten(-1, (3, 4)), lines[..., 24]
        columns = torch.cat([vertices, vertices + len(self._identity) // 2], dim=-1)
        corners = (self._identity + displacement).gather(1, columns.flatten(1)).view(*strengths.shape, 2, 3, 4)
        sample, start, end = (corners * weights[:, :, None]).sum(dim=-1).unbind(-1)  # each (b, s, 2)
        chord = end - start
        squared = (chord**2).sum(dim=-1) + 1e-12
        along = ((sample - start) * chord).sum(dim=-1) / squared
        normal = torch.stack([-chord[..., 1], chord[..., 0]], dim=-1) * (strengths * squared.rsqrt())[..., None]
        offsets = (weights * torch.stack([torch.ones_like(along), along - 1, -along], dim=-1)[..., None]).flatten(2)
        rows = lines.new_zeros(*strengths.shape, len(self._identity))
        return rows.scatter_add_(2, columns, (normal[..., None] * offsets[:, :, None]).flatten(2))

    def _minimum(self, forms: Tensor, distances: Tensor) -> Tensor:
        """`terms.minimise`. Where a matrix does not factor, nothing moves."""
        rows, pushed = distances[..., self._free], self._gradient.mT @ forms  # (b, s, n) and (b, t, 6, 4)
        matrix = (self._bending + rows.mT @ rows).flatten(1)
        matrix = matrix.index_add_(1, self._entries, (pushed @ self._gradient).flatten(1))
        pull = ((distances * self._identity).sum(dim=-1)[:, None] @ rows)[:, 0]
        pull = pull.index_add_(1, self._touched.flatten(), (pushed[..., 0] + pushed[..., 3]).flatten(1))
        lower, failed = torch.linalg.cholesky_ex(matrix.unflatten(1, self._bending.shape))
        halfway = torch.linalg.solve_triangular(lower, -pull[..., None], upper=False)
        moves = torch.linalg.solve_triangular(lower.mT, halfway, upper=True)[..., 0]
        return torch.where(failed[:, None] == 0, moves, 0)
