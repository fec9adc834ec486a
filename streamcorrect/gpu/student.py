"""`people.student` for a batch of views on a device, in two halves with the search for lines between them."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from streamcorrect.framing.sight import Sight
from streamcorrect.gpu import lowrank
from streamcorrect.gpu.mesh import regrid, slide_along_edges, unfolded
from streamcorrect.gpu.presence import weigh_people
from streamcorrect.gpu.solve import DeviceSolver
from streamcorrect.gpu.transfer import uploaded
from streamcorrect.networks.loading import load_student
from streamcorrect.networks.qdwc import QdwcNet
from streamcorrect.people.quasiconformal import COARSE_VERTICES, QuasiConformal
from streamcorrect.warp.mesh import nodes_for


class DeviceStudent:
    def __init__(self, weights: Path, sight: Sight, refine: bool, device: torch.device, half: bool) -> None:
        self._network = _network(weights, weights.stat().st_mtime_ns, device, half)
        self._is_perspective, self._reach = sight.is_perspective, uploaded(np.array([sight.reach]), device)
        self.refines = refine or not sight.is_perspective
        width, height = self._network.shape.input_size(sight.aspect)
        self.size = (2 * width, 2 * height)
        coarse = QuasiConformal(sight, nodes_for(sight.aspect, COARSE_VERTICES))
        self.solver = DeviceSolver(coarse, (width // 4, height // 4), device)

    def see(self, views: Tensor) -> tuple[Tensor, ...]:
        """The weighted masks, the presences, the network's flows on the solver's mesh, and their confidence."""
        small = functional.avg_pool2d(views.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)
        probability, flows, confidence = self._network(small, self._reach.expand(len(views), 2)).channels_last()
        flows = regrid(slide_along_edges(lowrank.reconstruct(flows, confidence)), self.solver.nodes)
        return *weigh_people(probability), flows, confidence

    def finish(self, masks: Tensor, presence: Tensor, flows: Tensor, lines: Tensor) -> Tensor:
        """The forward flows, which are zero where nobody is present."""
        if self.refines:
            rounds, start = (1, flows) if self._is_perspective else (2, torch.zeros_like(flows))
            flows = unfolded(self.solver.solve(masks / presence.clamp(min=1e-6)[:, None, None], lines, rounds, start))
        return unfolded(presence[:, None, None, None] * flows)


class _InHalf(nn.Module):
    def __init__(self, part: nn.Module) -> None:
        super().__init__()
        self.part = part.half()

    def forward(self, features: Tensor) -> Tensor:
        return self.part(features.half()).float()


@lru_cache(maxsize=4)
def _network(weights: Path, modified: int, device: torch.device, half: bool) -> QdwcNet:
    """The stem, which is most of the work, may run in half precision. The scans' long sums and the flow may not."""
    network = load_student(weights)
    for name in ("to_4", "to_8", "to_16", "to_32") if half else ():
        network.add_module(name, _InHalf(network.get_submodule(name)))
    return network.to(device)
