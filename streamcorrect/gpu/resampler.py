"""Pictures to the device, through a plane kernel, and back."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from streamcorrect.arrays import Array
from streamcorrect.media.picture import Picture
from streamcorrect.warp.footprint import taps_needed
from streamcorrect.warp.resample import plane_mesh

Kernel = Callable[[Tensor, Tensor, Tensor, Tensor, int, int, int], Tensor]


class DeviceResampler:
    """A drop-in for `warp.resample.resample`. On CUDA each plane has a stream of its own and pinned buffers, so one
    plane's transfers overlap another's kernel."""

    def __init__(self, device: torch.device, kernel: Kernel) -> None:
        self._device, self._kernel, self._is_cuda = device, kernel, device.type == "cuda"
        self._streams = [torch.cuda.Stream(device) if self._is_cuda else None for _ in range(4)]

    def __call__(self, source: Picture, target: Picture, mesh: Array, threads: int | None = None) -> None:
        results = []
        for theirs, ours, stream in zip(source.planes, target.planes, self._streams, strict=False):
            geometry = plane_mesh(mesh, theirs, ours, target.size)
            with torch.cuda.stream(stream), torch.inference_mode():
                samples, nodes, node_x, node_y = map(self._uploaded, (_signed(theirs.samples), *geometry))
                warped = self._kernel(samples, nodes, node_x, node_y, theirs.black, source.peak, taps_needed(*geometry))
                results.append(warped.to("cpu", non_blocking=self._is_cuda))  # into pinned memory
        for ours, result, stream in zip(target.planes, results, self._streams, strict=False):
            if stream:
                stream.synchronize()
            _signed(ours.samples)[...] = result.numpy()

    def _uploaded(self, array: Array) -> Tensor:
        kind = torch.from_numpy(np.empty(0, array.dtype)).dtype
        staged = torch.empty(array.shape, dtype=kind, pin_memory=self._is_cuda)
        staged.numpy()[...] = array
        return staged.to(self._device, non_blocking=self._is_cuda)


def _signed(samples: Array) -> Array:
    """PyTorch has little arithmetic on uint16."""
    return samples.view(np.int16) if samples.dtype == np.uint16 else samples
