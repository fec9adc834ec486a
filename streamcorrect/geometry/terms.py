"""What a map should respect, and the map that does so best.

A term on the map's gradient g = (u_x, u_y, v_x, v_y) is gᵀFg - 2gᵀp in each triangle, for a 4×4 *form* F and a
*pull* p. Most terms have no pull.
"""

from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from streamcorrect.arrays import Array
from streamcorrect.geometry.triangles import TriangleGrid

TILT_WEIGHT = 0.5  # a body that leans a little shows less than one that is stretched
AXIS_LINE_WEIGHT = 4.0  # most straight edges are near level or upright


def true_shape(grid: TriangleGrid, rays: Array) -> Array:
    """Zero where the map is, up to translation and scale, the stereographic projection S of the vertices' unit `rays`.
    If `rays` are points of a plane, S is those points.

    That holds exactly where M = ∇f (∇S)⁻¹ is a multiple of the identity, which needs no labels for who is who and
    takes a soft mask as it is. The paper fixes the scale; a free one lets someone as tall as the frame keep their
    height. S is conformal, so up to scale and rotation (∇S)⁻¹ is the inverse square root of the rays' metric.
    """
    jacobian = np.stack([grid.d_dx @ rays, grid.d_dy @ rays], axis=-1)
    values, axes = np.linalg.eigh(jacobian.swapaxes(1, 2) @ jacobian)
    inverse = axes * np.sqrt(values[:, 1:] / np.maximum(values, 1e-12))[:, None] @ axes.swapaxes(1, 2)
    first, second = inverse[:, 0], inverse[:, 1]
    rows = np.stack([np.c_[first, -second], np.c_[second, first], TILT_WEIGHT * np.c_[second, -first]], axis=1)
    return rows.swapaxes(1, 2) @ rows * grid.area


def upright(grid: TriangleGrid, squeeze_weight: float) -> Array:
    """One form for every triangle. It is zero where the map only moves and scales, with no turn, shear or squeeze."""
    rows = np.array([[0, 1, 0, 0], [0, 0, 1, 0], [squeeze_weight, 0, 0, -squeeze_weight]])
    return rows.T @ rows * grid.area


def translation_of(grid: TriangleGrid, mapping: Array, weights: Array) -> tuple[Array, Array]:
    """The forms and pulls that are least where the map is `mapping` plus a translation. Each triangle has a weight."""
    weights = weights[:, None] * grid.area
    return weights[..., None] * np.eye(4), weights * (grid.gradient @ mapping).reshape(-1, 4)


class StraightLines:
    """Each curve's samples lie on the line through its mapped ends."""

    def __init__(self, grid: TriangleGrid, curves: Array, weights: Array | float = 1) -> None:
        """Curves are (n, points, 2) in view units; a segment has two points. Each has a weight."""
        lengths = np.linalg.norm((curves[:, -1] - curves[:, 0]) * grid.half, axis=1)
        counts = np.maximum(np.ceil(1.5 * lengths / grid.step.min()).astype(int), 3)  # QDWC Eq. 2
        line = np.repeat(np.arange(len(curves)), counts)
        where = (np.arange(len(line)) - (np.cumsum(counts) - counts)[line] + 1) / (counts[line] + 1)
        piece, share = np.divmod(where * (curves.shape[1] - 1), 1)
        before, after = curves[line, piece.astype(int)], curves[line, piece.astype(int) + 1]
        samples = before + share[:, None] * (after - before)
        self.vertices, self.weights = grid.corners(np.stack([samples, curves[line, 0], curves[line, -1]], axis=1))
        self.shares, self._count = (weights * lengths / counts)[line], len(grid.units)

    def distances(self, mapping: Array) -> sparse.csr_matrix:
        """Rows that give each sample's weighted distance from its chord, linearised about `mapping`."""
        u, v = mapping.reshape(2, -1)
        sample, start, end = ((u + 1j * v)[self.vertices] * self.weights).sum(axis=-1).T
        chord = end - start + 1e-12
        along, normal = ((sample - start) / chord).real, 1j * chord / np.abs(chord) * np.sqrt(self.shares)
        offsets = (self.weights * np.stack([np.ones_like(along), along - 1, -along], axis=1)[..., None]).reshape(-1, 12)
        vertices = self.vertices.reshape(-1, 12)
        values = np.hstack([offsets * normal.real[:, None], offsets * normal.imag[:, None]])
        columns, starts = np.hstack([vertices, vertices + self._count]), np.arange(len(values) + 1) * 24
        return sparse.csr_matrix((values.ravel(), columns.ravel(), starts), shape=(len(values), len(mapping)))


def centre_offset(grid: TriangleGrid) -> sparse.csr_matrix:
    """Two rows that give how far a map moves the centre."""
    vertices, weights = grid.corners(np.zeros(2))
    row = sparse.csr_matrix((weights, vertices, [0, 4]), shape=(1, len(grid.units)))
    return sparse.csr_matrix(sparse.block_diag([row, row]))


def minimise(
    grid: TriangleGrid, forms: Array, stiffness: float, distances: sparse.csr_matrix, pulls: Array | float = 0
) -> Array:
    """The map with the least sum of the gradient's energy, its curvature, and the squared distances."""
    count = np.arange(len(forms) + 1)
    blocks, rows = sparse.bsr_matrix((forms, count[:-1], count)).tocsr(), distances @ grid.free
    columns = rows.T.tocsr()
    matrix = grid.free_divergence @ (blocks @ grid.free_gradient) + stiffness * bending(grid) + columns @ rows
    slope = grid.free_divergence @ (forms[..., 0] + forms[..., 3] - pulls).ravel() + columns @ (
        distances @ grid.identity
    )
    factors = splu(matrix.T, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return grid.identity - grid.free @ factors.solve(slope)


@lru_cache(maxsize=16)
def bending(grid: TriangleGrid) -> sparse.csr_matrix:
    """Curvature anywhere, which protects the lines that no detector found. Neither paper has such a term."""
    xx, yy, xy = (operator.T @ operator * (2 * grid.area) for operator in (grid.d_dxx, grid.d_dyy, grid.d_dxy))
    strong = AXIS_LINE_WEIGHT**2
    both = sparse.block_diag([xx + strong * yy + 2 * xy, strong * xx + yy + 2 * xy], format="csr")
    return sparse.csr_matrix(grid.free.T @ both @ grid.free)
