"""The student's network in PyTorch."""

from pathlib import Path

import torch

from streamcorrect.arrays import Array, Reach
from streamcorrect.networks.loading import load_student
from streamcorrect.networks.student import Output


class TorchStudent:
    def __init__(self, path: Path, aspect: float, device: str) -> None:
        self._network, self._device = load_student(path).to(device), device
        self.size = self._network.shape.input_size(aspect)

    @torch.inference_mode()
    def __call__(self, picture: Array, reach: Reach) -> Output:
        pictures, reaches = (torch.tensor(value, device=self._device).float()[None] for value in (picture, reach))
        return Output(*(part[0].float().cpu().numpy() for part in self._network(pictures, reaches).channels_last()))
