"""Each plane of a picture through `grid_sample`, on a GPU that only PyTorch can drive."""

import threading

import numpy as np
import torch
from torch import Tensor

from streamcorrect.arrays import Array, Mesh
from streamcorrect.cuda.trust import Trust
from streamcorrect.gpu import portable
from streamcorrect.media.picture import Picture, blank_picture, to_array
from streamcorrect.warp.groups import groups
from streamcorrect.warp.resample import resample
from streamcorrect.warp.trial import warp_trial


class DeviceResampler:
    """As the CPU's `resample`, which takes over if the device fails."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._trust = device, Trust("resampling", self._matches_the_cpu, RuntimeError)
        self._busy = threading.Lock()  # MPS cannot be used from two threads at once

    def __call__(self, source: Picture, target: Picture, mesh: Mesh, threads: int | None = None) -> None:
        if not self._trust.did(lambda: self._resample(source, target, mesh)):
            resample(source, target, mesh, threads)

    def works(self) -> bool:
        return self._trust.holds()

    def _resample(self, source: Picture, target: Picture, mesh: Mesh) -> None:
        with self._busy, torch.inference_mode():
            for group in groups(source, target, mesh):
                nodes, node_x, node_y = map(self._uploaded, (group.mesh, group.node_x, group.node_y))
                for read, written, black in group.planes:
                    codes = self._uploaded(read) / (1 << group.source.spare)
                    codes = portable.warp_plane(codes, nodes, node_x, node_y, black, group.peak)
                    written[...] = (codes * (1 << group.target.spare)).cpu().numpy()

    def _uploaded(self, array: Array) -> Tensor:
        return torch.from_numpy(array.astype(np.float32)).to(self._device)

    def _matches_the_cpu(self) -> bool:
        trial = warp_trial()
        self._resample(trial.source, target := blank_picture(trial.source, trial.size), trial.mesh)
        return trial.is_matched_by(to_array(target))
