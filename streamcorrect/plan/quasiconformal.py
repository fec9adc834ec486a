"""The QDWC paper's quasi-conformal mapping: bodies stereographic, lines straight, distortion spread smoothly."""

import numpy as np

from streamcorrect.arrays import Array, ForwardFlow, Mask, Size, Units
from streamcorrect.geometry import beltrami, terms
from streamcorrect.geometry.mesh import regrid, unfolded
from streamcorrect.geometry.triangles import triangle_grid
from streamcorrect.views.view import View

SIGMA = 0.16  # in half-diagonals
# Against the Beltrami energy; the paper does not give its own weights.
_BODIES, _LINES, _BENDING = 20.0, 1e5, 0.012


class QuasiConformal:
    """The solver for one view and mesh."""

    def __init__(self, view: View, nodes: Size) -> None:
        self.nodes = nodes
        self.grid = triangle_grid(nodes, view.aspect)
        self.shape = terms.true_shape(self.grid, view.rays(self.grid.units))

    def solve(
        self, mask: Mask, curves: Units, rounds: int = 5, start: ForwardFlow | None = None, shares: Array | float = 1
    ) -> ForwardFlow:
        """The flow that gives people their shape back.

        `curves` (n, points, 2) are straight lines, each with its share of the full weight. The rounds begin at μ = 0,
        or at the μ of the flow `start`.
        """
        grid = self.grid
        if not mask.any():
            return np.zeros((self.nodes[1], self.nodes[0], 2))
        bodies = _BODIES * grid.coverage(mask)[:, None, None] * self.shape
        lines = terms.StraightLines(grid, curves, _LINES * shares)
        mapping = grid.identity if start is None else grid.from_flow(regrid(start, self.nodes))
        for _ in range(rounds):
            mu = beltrami.smooth_magnitude(grid, beltrami.coefficient(grid, mapping), SIGMA)
            forms = beltrami.energy(grid, mu) + bodies
            mapping = terms.minimise(grid, forms, _BENDING, lines.distances(mapping))
        return unfolded(grid.to_flow(mapping))
