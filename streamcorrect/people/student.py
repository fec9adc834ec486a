"""The student: QDWC-Net's mask and flow, then one round of the teacher's solve on the coarse mesh."""

import cv2
import numpy as np

from streamcorrect.arrays import Array, Size
from streamcorrect.framing.sight import Sight
from streamcorrect.networks.student import OnnxStudent, Output
from streamcorrect.people import lowrank
from streamcorrect.people.analyser import Detector, Finding
from streamcorrect.people.presence import weigh_people
from streamcorrect.people.quasiconformal import COARSE_VERTICES, QuasiConformal
from streamcorrect.solver.lines import NO_LINES, find_lines
from streamcorrect.warp.mesh import nodes_for, nodes_of, regrid, slide_along_edges, unfolded


class Student:
    """A `guide` says where people are, in place of the network's own mask."""

    looks = 5.0

    def __init__(
        self,
        network: OnnxStudent,
        sight: Sight,
        guide: Detector | None = None,
        refine: bool = True,
        low_rank: bool = True,
    ) -> None:
        self._network, self._sight, self._guide, self._low_rank = network, sight, guide, low_rank
        # The network's flow is for perspective views and its own mask; anything else needs the solve.
        self._refine = refine or guide is not None or not sight.is_perspective
        self.size = (2 * network.size[0], 2 * network.size[1])  # lines need more detail than people
        self._solver = QuasiConformal(sight, nodes_for(sight.aspect, COARSE_VERTICES))

    def __call__(self, view: Array) -> Finding:
        return self.finish(view, self._network(_shrunk(view, self._network.size), self._sight.reach))

    def finish(self, view: Array, output: Output) -> Finding:
        """Everything after the network."""
        probability = (
            _shrunk(self._guide(view).astype(np.float32), nodes_of(output.mask)) if self._guide else output.mask
        )
        mask, presence = weigh_people(probability)
        nodes, lines, confidence = self._solver.nodes, NO_LINES, output.confidence.mean(axis=-1)
        if not presence:
            return Finding(np.zeros((nodes[1], nodes[0], 2)), mask, lines, confidence)
        flow = lowrank.reconstruct(output.flow, output.confidence) if self._low_rank else output.flow
        flow = regrid(slide_along_edges(flow), nodes)
        if self._refine:
            lines = find_lines(view, mask)
            rounds, start = (1, flow) if self._sight.is_perspective and not self._guide else (2, None)
            flow = self._solver.solve(mask / presence, lines, rounds, start)
        return Finding(unfolded(presence * flow), mask, lines, confidence, (1 + presence) / 2)


def _shrunk(picture: Array, size: Size) -> Array:
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
