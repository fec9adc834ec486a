"""The student: QDWC-Net's mask and flow, then one round of the teacher's solve on the coarse mesh."""

from typing import Protocol

import cv2
import numpy as np

from streamcorrect.arrays import Array, Reach, Size
from streamcorrect.networks.runtime import Output
from streamcorrect.people import lowrank, quasiconformal
from streamcorrect.people.analyser import Finding
from streamcorrect.people.lines import find_lines
from streamcorrect.warp.mesh import nodes_for, regrid, slide_along_edges, unfolded

# A region counts for nothing at the first value and in full at the second, so that nobody pops in.
_AREA_RAMP = (0.002, 0.008)  # share of the view
_SURENESS_RAMP = (0.75, 0.9)  # mean probability of its surest pixels
_PIXEL_RAMP = (0.25, 0.6)  # probability


class Network(Protocol):
    size: Size

    def __call__(self, picture: Array, reach: Reach) -> Output: ...


class Student:
    looks = 10.0

    def __init__(self, network: Network, reach: Reach, refine: bool = True) -> None:
        self._network, self._reach, self._refine = network, reach, refine
        self.size = (2 * network.size[0], 2 * network.size[1])  # lines need more detail than people
        self._nodes = nodes_for(reach[0] / reach[1], quasiconformal.COARSE_VERTICES)

    def __call__(self, view: Array) -> Finding:
        output = self._network(cv2.resize(view, self._network.size, interpolation=cv2.INTER_AREA), self._reach)
        mask, presence = weigh_people(output.mask)
        lines, confidence = np.zeros((0, 2, 2)), output.confidence.mean(axis=-1)
        if not presence:
            return Finding(np.zeros((self._nodes[1], self._nodes[0], 2)), mask, lines, confidence)
        flow = regrid(slide_along_edges(lowrank.reconstruct(output.flow, output.confidence)), self._nodes)
        if self._refine:
            lines = find_lines(view, mask)
            flow = quasiconformal.solve(self._reach, mask / presence, lines, self._nodes, rounds=1, start=flow)
        return Finding(unfolded(presence * flow), mask, lines, confidence, (1 + presence) / 2)


def weigh_people(probability: Array) -> tuple[Array, float]:
    """The mask with each region weighted by its size and sureness, and the weight of the most present one."""
    mask = _ramp(probability, _PIXEL_RAMP)
    count, labels = cv2.connectedComponents((mask > 0).astype(np.uint8))
    weights = np.zeros(count, np.float32)
    for label in range(1, count):
        region = labels == label
        if size := _ramp(mask[region].sum() / mask.size, _AREA_RAMP):
            surest = np.sort(probability[region])[-max(1, region.sum() // 3) :].mean()
            weights[label] = size * _ramp(surest, _SURENESS_RAMP)
    return mask * weights[labels], float(weights.max())


def _ramp(value: Array, ends: tuple[float, float]) -> Array:
    return np.clip((value - ends[0]) / (ends[1] - ends[0]), 0, 1)
