"""Beltrami coefficients, and the energy of the Linear Beltrami Solve.

f = u + iv is a map of the plane and μ = p + iq its Beltrami coefficient, f_z̄ = μ f_z. A small circle becomes an
ellipse whose axes are in the ratio (1 + |μ|) / (1 - |μ|), so |μ| < 1 means no fold. There is one μ a triangle.
"""

import cv2
import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.geometry.triangles import TriangleGrid

LARGEST_MU = 0.8


def coefficient(grid: TriangleGrid, mapping: Array) -> Array:
    u_x, u_y, v_x, v_y = (grid.gradient @ mapping).reshape(-1, 4).T
    return (u_x - v_y + 1j * (v_x + u_y)) / (u_x + v_y + 1j * (v_x - u_y) + 1e-12)


def smooth_magnitude(grid: TriangleGrid, mu: Array, sigma: float) -> Array:
    """The proximal step on ∫‖∇|μ|‖²: solve (1 - σ²Δ) m = |μ|, clamp, and keep the phase."""
    cells = np.abs(mu).reshape(2, grid.nodes[1] - 1, grid.nodes[0] - 1).mean(axis=0)
    return np.tile(smoothed(grid, cells, sigma).clip(0, LARGEST_MU).ravel(), 2) * np.exp(1j * np.angle(mu))


def smoothed(grid: TriangleGrid, cells: Array, sigma: float) -> Array:
    """(1 - σ²Δ)⁻¹. Mirrored at its edges, the grid is periodic, and the Fourier transform diagonalises the matrix."""
    rows, cols = cells.shape
    across = (2 - 2 * np.cos(np.pi * np.arange(cols + 1) / cols)) / grid.step[0] ** 2
    down = (2 - 2 * np.cos(np.pi * np.arange(2 * rows) / rows)) / grid.step[1] ** 2
    mirrored = cv2.copyMakeBorder(cells, 0, rows, 0, cols, cv2.BORDER_REFLECT)
    return np.fft.irfft2(np.fft.rfft2(mirrored) / (1 + sigma**2 * (down[:, None] + across)))[:rows, :cols]


def energy(grid: TriangleGrid, mu: Array) -> Array:
    """∫ ∇uᵀA∇u + ∇vᵀA∇v as a form for each triangle; its minimum solves div(A∇u) = div(A∇v) = 0."""
    p, q = mu.real, mu.imag
    tensor = (
        np.array([[(p - 1) ** 2 + q**2, -2 * q], [-2 * q, (p + 1) ** 2 + q**2]]) * grid.area / (1 - np.abs(mu) ** 2)
    )
    forms = np.zeros((len(mu), 4, 4))
    forms[:, :2, :2] = forms[:, 2:, 2:] = np.moveaxis(tensor, -1, 0)
    return forms
