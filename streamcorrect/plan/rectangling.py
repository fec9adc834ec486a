"""He et al.'s mesh energy (2013): shapes kept, lines straight, and a border that stays on the rectangle."""

import numpy as np

from streamcorrect.arrays import Array, ForwardFlow, Units
from streamcorrect.geometry import beltrami, terms
from streamcorrect.geometry.mesh import nodes_for, regrid, unfolded
from streamcorrect.geometry.triangles import triangle_grid
from streamcorrect.views.curves import curves_of, level_and_upright_lines
from streamcorrect.views.whole_frame import WholeFrame

# Weights, against the shape term's 1.
_LINES = 1e4
_UNSEEN_LINES = 4.0  # level and upright ones, which a detector may have missed
_BENDING = 0.01
_CENTRE_WEIGHT, _CENTRE_REACH = 3.0, 0.45  # a change of aspect is pushed out to the sides
_MILD_MU = 0.2  # past this much distortion a triangle stiffens
_ROUNDS = 2


class Rectangling:
    """The solver for one lens and output `aspect`."""

    def __init__(self, whole: WholeFrame, aspect: float, vertices: int = 950) -> None:
        self.nodes = nodes_for(aspect, vertices)
        grid = self._grid = triangle_grid(self.nodes, aspect)
        central = 1 + _CENTRE_WEIGHT * np.exp(-(grid.centres**2).sum(axis=1) / _CENTRE_REACH**2)
        self._shape = terms.true_shape(grid, whole.pixels(grid.units) / whole.lens.focal) * central[:, None, None]
        self._unseen = curves_of(level_and_upright_lines(), whole.units_of_rays)[0]

    def solve(self, curves: Units, shares: Array, start: ForwardFlow | None = None) -> ForwardFlow:
        """The flow from the whole frame to the output. It straightens `curves`, each with its share of the weight."""
        weights = np.concatenate([np.full(len(self._unseen), _UNSEEN_LINES), _LINES * shares])
        grid, lines = self._grid, terms.StraightLines(self._grid, np.concatenate([self._unseen, curves]), weights)
        mapping = grid.identity if start is None else grid.from_flow(regrid(start, self.nodes))
        stiffness = np.ones(len(self._shape))
        for _ in range(_ROUNDS):
            stiffness *= (np.abs(beltrami.coefficient(grid, mapping)) / _MILD_MU).clip(1, 3) ** 2
            forms = self._shape * stiffness[:, None, None]
            mapping = terms.minimise(grid, forms, _BENDING, lines.distances(mapping))
        return unfolded(grid.to_flow(mapping), least_area=0.25)
