"""Beltrami coefficients, and the Linear Beltrami Solve.

f = u + iv is a map of the plane and μ = p + iq its Beltrami coefficient, f_z̄ = μ f_z. A small circle becomes an
ellipse whose axes are in the ratio (1 + |μ|) / (1 - |μ|), so |μ| < 1 means no fold. There is one μ a triangle.
"""

import numpy as np
from scipy import fft, sparse
from scipy.sparse.linalg import splu

from streamcorrect.arrays import Array
from streamcorrect.people.triangles import TriangleGrid

_LARGEST_MU = 0.8


def coefficient(grid: TriangleGrid, mapping: Array) -> Array:
    u, v = mapping.reshape(2, -1)
    f_x, f_y = grid.d_dx @ (u + 1j * v), grid.d_dy @ (u + 1j * v)
    return (f_x + 1j * f_y) / (f_x - 1j * f_y + 1e-12)


def smooth_magnitude(grid: TriangleGrid, mu: Array, sigma: float) -> Array:
    """The proximal step on ∫‖∇|μ|‖²: solve (1 - σ²Δ) m = |μ|, clamp, and keep the phase.

    The cosine transform diagonalises that constant matrix on a regular grid.
    """
    cols, rows = grid.nodes[0] - 1, grid.nodes[1] - 1
    across = (2 - 2 * np.cos(np.pi * np.arange(cols) / cols)) / grid.step[0] ** 2
    down = (2 - 2 * np.cos(np.pi * np.arange(rows) / rows)) / grid.step[1] ** 2
    spectrum = fft.dctn(np.abs(mu).reshape(2, rows, cols).mean(axis=0))
    magnitude = fft.idctn(spectrum / (1 + sigma**2 * (down[:, None] + across))).clip(0, _LARGEST_MU)
    return np.tile(magnitude.ravel(), 2) * np.exp(1j * np.angle(mu))


def energy(grid: TriangleGrid, mu: Array) -> sparse.csr_matrix:
    """∫ ∇uᵀA∇u + ∇vᵀA∇v as a quadratic form; its minimum solves div(A∇u) = div(A∇v) = 0."""
    p, q = mu.real, mu.imag
    scale = grid.area / (1 - np.abs(mu) ** 2)
    xx, xy, yy = ((p - 1) ** 2 + q**2) * scale, -2 * q * scale, ((p + 1) ** 2 + q**2) * scale
    tensor = sparse.diags([np.concatenate([xx, yy]), xy, xy], [0, len(mu), -len(mu)], format="csr")
    gradient = sparse.vstack([grid.d_dx, grid.d_dy], format="csr")
    stiffness = sparse.csr_matrix(gradient.T @ (tensor @ gradient))
    return sparse.block_diag([stiffness, stiffness], format="csr")


def minimise(form: sparse.csr_matrix, start: Array, free: Array) -> Array:
    """The map that minimises fᵀ·form·f, equal to `start` outside the `free` entries."""
    rows = form[free]
    factors = splu(
        rows[:, free].tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
    )
    mapping = start.copy()
    mapping[free] -= factors.solve(rows @ start)
    return mapping
