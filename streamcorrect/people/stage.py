"""The people stage: a look at a frame gives a flow, and a flow bends the view's mesh."""

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.framing.perspective import View
from streamcorrect.media.orientation import Orientation
from streamcorrect.media.picture import Picture
from streamcorrect.people.analyser import Analyser, Finding
from streamcorrect.warp.mesh import invert, nodes_for, nodes_of, regrid, sample, unfolded, unit_grid
from streamcorrect.warp.thumbnail import Thumbnailer

_FLOW_NODES = 1800  # of the flows that are smoothed in time


class PeopleStage:
    def __init__(self, view: View, orientation: Orientation, analyser: Analyser, looks: float | None = None) -> None:
        self.view, self._orientation, self._analyser = view, orientation, analyser
        self.latest: Finding | None = None
        self._thumbnailer = Thumbnailer(orientation.upright(view.mesh), self._analyser.size)
        self._grid = unit_grid(nodes_of(view.mesh))
        self._nodes = nodes_for(view.reach[0] / view.reach[1], _FLOW_NODES)
        self.interval = 1 / (looks or self._analyser.looks)

    def look(self, picture: Picture) -> tuple[Array, float]:
        """The backward flow in the stored orientation, and how sure it is."""
        finding = self.latest = self._analyser(self._thumbnailer(picture))
        if not finding.flow.any():
            return np.zeros((self._nodes[1], self._nodes[0], 2)), 1.0
        forward = unfolded(regrid(self._orientation.stored_flow(finding.flow), self._nodes))
        return invert(forward), finding.sureness

    def bent(self, mesh: Array, flow: Array) -> Array:
        """Free of folds and of blank if `mesh` is, whatever the flow."""
        return sample(mesh, self._grid + unfolded(regrid(flow, nodes_of(mesh)))) if flow.any() else mesh
