"""Each plane of a picture through a kernel on the device."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from streamcorrect.arrays import Mesh, Size
from streamcorrect.geometry.mesh import nodes_of
from streamcorrect.gpu.transfer import filling, planes_of, resident, uploaded
from streamcorrect.media.picture import Picture
from streamcorrect.warp.resample import node_indices

Kernel = Callable[[Tensor, Tensor, Tensor, Tensor, int, int], Tensor]


class DeviceResampler:
    """A drop-in for `warp.resample.resample`. The source may be on the device already."""

    def __init__(self, device: torch.device, kernel: Kernel) -> None:
        self._device, self._kernel = device, kernel

    @torch.inference_mode()
    def __call__(self, source: Picture, target: Picture, mesh: Mesh, threads: int | None = None) -> None:
        source = resident(source, self._device)
        with filling(target, self._device) as warped:
            nodes = uploaded(mesh, self._device)
            for samples, theirs, ours in zip(planes_of(source), source.planes, target.planes, strict=True):
                offset, step = _constants(self._device, theirs.offset, theirs.step)
                layout = (nodes_of(ours.samples), ours.step, ours.offset, nodes_of(mesh), target.size)
                positions = ((nodes - offset) / step).contiguous()
                warped.append(
                    self._kernel(samples, positions, *_indices(self._device, *layout), theirs.black, source.peak)
                )


@lru_cache(maxsize=32)
def _constants(device: torch.device, *pairs: tuple[float, float]) -> list[Tensor]:
    return [uploaded(np.array(pair, float), device) for pair in pairs]


@lru_cache(maxsize=32)
def _indices(
    device: torch.device, samples: Size, step: Size, offset: tuple[float, float], nodes: Size, size: Size
) -> tuple[Tensor, Tensor]:
    node_x, node_y = node_indices(samples, step, offset, nodes, size)
    return uploaded(node_x, device), uploaded(node_y, device)
