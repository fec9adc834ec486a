"""A regular triangle mesh over the view, with the linear operators that mesh energies are written in."""

from functools import lru_cache

import cv2
import numpy as np
from scipy import sparse

from streamcorrect.arrays import Array, Size
from streamcorrect.geometry.mesh import to_pixels, unit_grid


class TriangleGrid:
    """Vertices in half-diagonals from the centre. A map is one vector: every vertex's u, then every vertex's v."""

    def __init__(self, nodes: Size, aspect: float) -> None:
        cols, rows = self.nodes = nodes
        self.half = np.array([aspect, 1]) / np.hypot(aspect, 1)
        self.step = 2 * self.half / np.subtract(nodes, 1)
        self.area = float(self.step.prod() / 2)
        self.units = unit_grid(nodes).reshape(-1, 2)
        self.identity = (self.units * self.half).T.ravel()

        # Each cell holds an upper-left and a lower-right triangle; all the upper ones come first.
        across, down = _difference(cols) / self.step[0], _difference(rows) / self.step[1]
        self.d_dx = sparse.vstack([sparse.kron(sparse.eye(rows - 1, rows, k), across) for k in (0, 1)], format="csr")
        self.d_dy = sparse.vstack([sparse.kron(down, sparse.eye(cols - 1, cols, k)) for k in (0, 1)], format="csr")
        corners = (unit_grid(nodes) * self.half)[:-1, :-1].reshape(-1, 2)
        self.centres = np.concatenate([corners + self.step / 3, corners + self.step * 2 / 3])
        self.d_dxx = sparse.kron(sparse.eye(rows), _difference(cols - 1) @ across / self.step[0], format="csr")
        self.d_dyy = sparse.kron(_difference(rows - 1) @ down / self.step[1], sparse.eye(cols), format="csr")
        self.d_dxy = sparse.kron(down, across, format="csr")

        # Border vertices slide along their edge, so a map is the identity plus `free` times its unknowns.
        self.unknowns = np.flatnonzero(np.abs(self.units).T.ravel() < 1)
        self.free = sparse.eye(len(self.identity), format="csr")[:, self.unknowns]
        by_kind = sparse.block_diag([sparse.vstack([self.d_dx, self.d_dy])] * 2, format="csr")
        # Four rows a triangle: u_x, u_y, v_x, v_y.
        self.gradient = by_kind[np.arange(by_kind.shape[0]).reshape(4, -1).T.ravel()]
        self.free_gradient = self.gradient @ self.free
        self.free_gradient.eliminate_zeros()
        self.free_divergence = self.free_gradient.T.tocsr()

    def corners(self, units: Array) -> tuple[Array, Array]:
        """The four vertices (..., 4) around points (..., 2) in view units, and their bilinear weights."""
        cols = self.nodes[0]
        where = to_pixels(units, self.nodes)
        cell = where.astype(int).clip(0, np.subtract(self.nodes, 2))
        x, y = np.moveaxis(where - cell, -1, 0)
        weights = np.stack([(1 - x) * (1 - y), x * (1 - y), (1 - x) * y, x * y], axis=-1)
        return (cell[..., 1] * cols + cell[..., 0])[..., None] + np.array([0, 1, cols, cols + 1]), weights

    def coverage(self, mask: Array) -> Array:
        """The mean of a picture-sized mask over each triangle's cell."""
        cells = (self.nodes[0] - 1, self.nodes[1] - 1)
        return np.tile(cv2.resize(mask.astype(np.float32), cells, interpolation=cv2.INTER_AREA).ravel(), 2)

    def to_flow(self, mapping: Array) -> Array:
        return ((mapping - self.identity).reshape(2, -1).T / self.half).reshape(self.nodes[1], self.nodes[0], 2)

    def from_flow(self, flow: Array) -> Array:
        return self.identity + (flow * self.half).reshape(-1, 2).T.ravel()


@lru_cache(maxsize=16)
def triangle_grid(nodes: Size, aspect: float) -> TriangleGrid:
    return TriangleGrid(nodes, aspect)


def _difference(count: int) -> sparse.csr_matrix:
    return sparse.csr_matrix(sparse.eye(count - 1, count, 1) - sparse.eye(count - 1, count))
