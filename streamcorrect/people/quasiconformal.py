"""The QDWC paper's quasi-conformal mapping: bodies stereographic, lines straight, distortion spread smoothly."""

from dataclasses import dataclass

import numpy as np

from streamcorrect.arrays import Array, Size
from streamcorrect.framing.sight import Sight
from streamcorrect.solver import beltrami, terms
from streamcorrect.solver.triangles import triangle_grid
from streamcorrect.warp.mesh import regrid, unfolded

FINE_VERTICES = 5000
COARSE_VERTICES = 450
SIGMA = 0.16  # in half-diagonals


@dataclass(frozen=True)
class Weights:
    """Each constraint's weight against the Beltrami energy; the paper does not give its own."""

    bodies: float = 20.0
    lines: float = 1e5
    bending: float = 0.012


class QuasiConformal:
    """The solver for one view and mesh."""

    def __init__(self, sight: Sight, nodes: Size, weights: Weights | None = None) -> None:
        self.nodes, self.weights = nodes, weights or Weights()
        self.grid = triangle_grid(nodes, sight.aspect)
        self.shape = terms.true_shape(self.grid, sight.rays(self.grid.units))

    def solve(self, mask: Array, segments: Array, rounds: int = 5, start: Array | None = None) -> Array:
        """The forward flow that gives people their shape back.

        `mask` (height, width) is 1 on people and may be soft; `segments` (n, 2, 2) are straight lines in view units.
        The rounds begin at μ = 0, or at the μ of the flow `start`.
        """
        grid, weights = self.grid, self.weights
        if not mask.any():
            return np.zeros((self.nodes[1], self.nodes[0], 2))
        bodies = weights.bodies * grid.coverage(mask)[:, None, None] * self.shape
        lines = terms.StraightLines(grid, segments)
        mapping = grid.identity if start is None else grid.from_flow(regrid(start, self.nodes))
        for _ in range(rounds):
            mu = beltrami.smooth_magnitude(grid, beltrami.coefficient(grid, mapping), SIGMA)
            forms = beltrami.energy(grid, mu) + bodies
            mapping = terms.minimise(grid, forms, weights.bending, lines.distances(mapping, weights.lines))
        return unfolded(grid.to_flow(mapping))
