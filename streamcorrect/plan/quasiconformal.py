"""The QDWC paper's quasi-conformal mapping: bodies stereographic, lines straight, distortion spread smoothly.

Two terms are ours. The middle of the view is held upright and near its place, so that the correction stays local as in
Shih et al. 2019. Burnt-in text keeps the shape and size that it has in the source.
"""

import numpy as np
from scipy import sparse

from streamcorrect.arrays import Array, ForwardFlow, Mask, Size, Units
from streamcorrect.geometry import beltrami, terms
from streamcorrect.geometry.mesh import regrid, sample, unfolded
from streamcorrect.geometry.triangles import triangle_grid
from streamcorrect.plan.text import Text
from streamcorrect.views.view import View

SIGMA = 0.16  # in half-diagonals
# Weights, against the Beltrami energy's 1. The paper does not give its own.
_BODIES, _LINES, _BENDING = 40.0, 1e5, 0.012
_MIDDLE, _CENTRE, _TEXT = 3000.0, 15.0, 300.0
_SQUEEZE = 0.15  # against a lean of the middle, which shows more
_MIDDLE_REACH = 0.32  # units


class QuasiConformal:
    """The solver for one view and mesh."""

    def __init__(self, view: View, nodes: Size) -> None:
        self.nodes = nodes
        grid = self.grid = triangle_grid(nodes, view.aspect)
        self.shape = terms.true_shape(grid, view.rays(grid.units))
        in_middle = np.exp(-((grid.centres / grid.half / _MIDDLE_REACH) ** 4).sum(axis=1))
        self._middle = _MIDDLE * in_middle[:, None, None] * terms.upright(grid, 0 if _is_squeezed(view) else _SQUEEZE)
        self._centre = _CENTRE**0.5 * terms.centre_offset(grid)

    def solve(
        self,
        mask: Mask,
        curves: Units,
        rounds: int = 5,
        start: ForwardFlow | None = None,
        shares: Array | float = 1,
        text: Text | None = None,
    ) -> ForwardFlow:
        """The flow that gives the people in `mask` their shape back.

        `curves` (n, points, 2) are straight lines, each with its share of the full weight. The rounds begin at μ = 0,
        or at the μ of the flow `start`.
        """
        grid = self.grid
        held = _BODIES * grid.coverage(mask)[:, None, None] * self.shape + self._middle
        pulls: Array | float = 0
        if text:
            as_shot = (sample(text.as_shot, grid.units) * grid.half).T.ravel()
            forms, pulls = terms.translation_of(grid, as_shot, _TEXT * grid.coverage(text.mask))
            held += forms
        lines = terms.StraightLines(grid, curves, _LINES * shares)
        mapping = grid.identity if start is None else grid.from_flow(regrid(start, self.nodes))
        for _ in range(rounds):
            mu = beltrami.smooth_magnitude(grid, beltrami.coefficient(grid, mapping), SIGMA)
            distances = sparse.csr_matrix(sparse.vstack([lines.distances(mapping), self._centre]))
            mapping = terms.minimise(grid, beltrami.energy(grid, mu) + held, _BENDING, distances, pulls)
        return unfolded(grid.to_flow(mapping))


def _is_squeezed(view: View) -> bool:
    """At its centre, as a rectangle of another shape than the frame's is. People there must be free to undo that."""
    steps = 0.05 * np.diag([1, view.aspect])
    across, down = np.linalg.norm(view.rays(steps) - view.rays(-steps), axis=-1)
    return bool(abs(across / down - 1) > 0.03)
