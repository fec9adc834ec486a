"""`--frame rectangle`: ConBo-Net's mesh, refined by the solver."""

from collections.abc import Sequence

import numpy as np

from streamcorrect.arrays import BackwardFlow, Size, Units
from streamcorrect.geometry.mesh import invert, nodes_for, regrid, unfolded, unit_grid
from streamcorrect.lens.model import Lens
from streamcorrect.lens.projections import Rectilinear
from streamcorrect.networks.rectangler import Rectangler
from streamcorrect.plan.lines import Lines
from streamcorrect.plan.rectangling import Rectangling
from streamcorrect.views.view import View
from streamcorrect.views.whole_frame import WholeFrame

_PASSING = 0.02  # the share of the full weight for a line that a moving camera swept past


class Rectangle:
    """The view of the whole frame that replaces a `crop`, for an upright `lens`."""

    def __init__(self, lens: Lens, crop: View, nodes: Size) -> None:
        self._lens, self._crop, self._grid = lens, crop, unit_grid(nodes)
        self.whole = WholeFrame(lens, crop.aspect)
        self.rectification: BackwardFlow = self.whole.units_of_rays(crop.rays(self._grid)) - self._grid

    @property
    def is_the_crop(self) -> bool:
        return isinstance(self._lens.projection, Rectilinear) and bool(np.abs(self.rectification).max() < 0.005)

    def view(self, line_sets: Sequence[Units], network: Rectangler | None, refine: bool) -> View:
        """Without a `network`, the solve starts from the frame as it is."""
        lines = Lines.of(line_sets, self._lens, rows=True)
        curves, shares = lines.curves(self.whole.units_of_rays, _PASSING)
        flow = np.zeros_like(self._grid)
        if network:
            flow = unfolded(network.flow(curves, 1 / lines.observations, self.rectification, self._crop.aspect), 0.25)
        if refine:
            forward = Rectangling(self.whole, self._crop.aspect).solve(
                curves, shares, invert(flow) if network else None
            )
            flow = invert(unfolded(regrid(forward, nodes_for(self._crop.aspect, 2400))))
        return self.through(flow)

    def through(self, flow: BackwardFlow) -> View:
        units = self._grid + unfolded(regrid(flow, self._grid.shape[1::-1]))
        return View(self._crop.reach, self.whole.rays(units))
