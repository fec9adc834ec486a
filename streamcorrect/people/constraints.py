"""What the quasi-conformal map must respect, each as a quadratic form on a `TriangleGrid` map."""

from functools import lru_cache

import numpy as np
from scipy import sparse

from streamcorrect.arrays import Array, Reach
from streamcorrect.people.triangles import TriangleGrid

_TILT_WEIGHT = 0.5  # a body that leans a little shows less than one that is stretched
_AXIS_LINE_WEIGHT = 4.0  # most straight edges are near level or upright


def bodies(grid: TriangleGrid, reach: Reach, coverage: Array) -> sparse.csr_matrix:
    """Zero where each body is the stereographic projection S, with a translation and a scale of its own.

    That holds exactly where M = ∇f (∇S)⁻¹ is a multiple of the identity, which needs no labels for who is who and
    takes a soft mask as it is. The paper fixes the scale; a free one lets someone as tall as the frame keep their height.
    """
    on = np.flatnonzero(coverage > 0)
    x, y = grid.centres[on].T * np.hypot(*reach)
    # A perspective view stretches radially by sec θ, so up to scale (∇S)⁻¹ = I + (sec θ - 1) r̂r̂ᵀ.
    gain = 1 / (1 + np.sqrt(1 + x * x + y * y))
    weight = np.sqrt(coverage[on] * grid.area)
    xx, xy, yy = (sparse.diags(weight * entry) for entry in (1 + gain * x * x, gain * x * y, 1 + gain * y * y))
    d_dx, d_dy = grid.d_dx[on], grid.d_dy[on]
    first, second = xx @ d_dx + xy @ d_dy, xy @ d_dx + yy @ d_dy
    rows = sparse.bmat(
        [[first, -second], [second, first], [_TILT_WEIGHT * second, -_TILT_WEIGHT * first]], format="csr"
    )
    return sparse.csr_matrix(rows.T @ rows)


@lru_cache(maxsize=16)
def bending(grid: TriangleGrid) -> sparse.csr_matrix:
    """Curvature anywhere, which protects the lines that no detector found. The paper has no such term."""
    xx, yy, xy = (operator.T @ operator * (2 * grid.area) for operator in (grid.d_dxx, grid.d_dyy, grid.d_dxy))
    strong = _AXIS_LINE_WEIGHT**2
    return sparse.block_diag([xx + strong * yy + 2 * xy, strong * xx + yy + 2 * xy], format="csr")


class StraightLines:
    """Each segment's samples lie on the line through its mapped ends."""

    def __init__(self, grid: TriangleGrid, segments: Array, weights: Array | None = None) -> None:
        """Segments are (n, 2, 2) in view units."""
        lengths = np.linalg.norm((segments[:, 1] - segments[:, 0]) * grid.half, axis=1)
        counts = np.maximum(np.ceil(1.5 * lengths / grid.step.min()).astype(int), 3)  # QDWC Eq. 2
        line = np.repeat(np.arange(len(segments)), counts)
        along = (np.arange(len(line)) - (np.cumsum(counts) - counts)[line] + 1) / (counts[line] + 1)
        starts, ends = segments[line, 0], segments[line, 1]
        at_start, at_end = grid.at(starts), grid.at(ends)
        self._chords = at_end - at_start
        offsets = grid.at(starts + along[:, None] * (ends - starts)) - at_start - sparse.diags(along) @ self._chords
        shares = lengths / counts * (1 if weights is None else weights)
        self._offsets = sparse.diags(np.sqrt(shares[line])) @ offsets

    def form(self, mapping: Array) -> sparse.csr_matrix:
        """Squared distances from the chords, linearised about `mapping`."""
        chords = self._chords @ mapping.reshape(2, -1).T
        x, y = chords.T / (np.linalg.norm(chords, axis=1) + 1e-12)
        rows = sparse.hstack([sparse.diags(-y) @ self._offsets, sparse.diags(x) @ self._offsets], format="csr")
        return sparse.csr_matrix(rows.T @ rows)
