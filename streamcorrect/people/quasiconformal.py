"""The QDWC paper's quasi-conformal mapping: bodies stereographic, lines straight, distortion spread smoothly."""

from dataclasses import dataclass

import numpy as np

from streamcorrect.arrays import Array, Reach, Size
from streamcorrect.people import beltrami, constraints
from streamcorrect.people.triangles import triangle_grid
from streamcorrect.warp.mesh import unfolded

FINE_VERTICES = 5000
COARSE_VERTICES = 450
_SIGMA = 0.16  # in half-diagonals


@dataclass(frozen=True)
class Weights:
    """Each constraint's weight against the Beltrami energy; the paper does not give its own."""

    bodies: float = 20.0
    lines: float = 1e5
    bending: float = 0.012


def solve(
    reach: Reach,
    mask: Array,
    segments: Array,
    nodes: Size,
    *,
    rounds: int = 5,
    start: Array | None = None,
    weights: Weights = Weights(),  # noqa: B008 (frozen)
) -> Array:
    """The forward flow, on `nodes`, that gives the people of a perspective view their shape back.

    `mask` (height, width) is 1 on people and may be soft; `segments` (n, 2, 2) are straight lines in view units.
    The rounds begin at μ = 0, or at the μ of the flow `start`.
    """
    if not mask.any():
        return np.zeros((nodes[1], nodes[0], 2))
    grid = triangle_grid(nodes, reach[0] / reach[1])
    fixed = weights.bodies * constraints.bodies(grid, reach, grid.coverage(mask))
    fixed += weights.bending * constraints.bending(grid)
    lines = constraints.StraightLines(grid, segments)
    mapping = grid.identity if start is None else grid.from_flow(start)
    for _ in range(rounds):
        mu = beltrami.smooth_magnitude(grid, beltrami.coefficient(grid, mapping), _SIGMA)
        form = beltrami.energy(grid, mu) + fixed + weights.lines * lines.form(mapping)
        mapping = beltrami.minimise(form, grid.identity, grid.free)
    return unfolded(grid.to_flow(mapping))
