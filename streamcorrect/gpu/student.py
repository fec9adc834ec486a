"""The student's search for people, on a device. Only the small mask comes back."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor, nn

from streamcorrect.arrays import Mask
from streamcorrect.gpu.replay import Replayed, Step
from streamcorrect.gpu.thumbnail import DeviceThumbnailer
from streamcorrect.gpu.transfer import resident
from streamcorrect.lens.footage import Footage
from streamcorrect.media.picture import Picture
from streamcorrect.networks.loading import load_people_finder
from streamcorrect.networks.people_net import PeopleNet
from streamcorrect.networks.student import Student
from streamcorrect.warp.thumbnail import frame_thumbnailer


@dataclass(frozen=True)
class Tuning:
    half: bool = False
    graphs: bool = False

    def __str__(self) -> str:
        return f"{'half' if self.half else 'single'} precision{', CUDA graphs' if self.graphs else ''}"


class DevicePeopleFinder:
    def __init__(self, student: Student, footage: Footage, device: torch.device, tuning: Tuning) -> None:
        self._device, self._network = (
            device,
            _network(student.path, student.path.stat().st_mtime_ns, device, tuning.half),
        )
        size = student.input_size(footage.upright_aspect)
        self._thumbnailer = DeviceThumbnailer(frame_thumbnailer(size, footage.size, footage.orientation), device)
        self._step: Step = Replayed(self.masks) if tuning.graphs else self.masks

    @torch.inference_mode()
    def __call__(self, picture: Picture) -> Mask:
        (masks,) = self._step(self._thumbnailer(resident(picture, self._device)))
        return masks[0].cpu().numpy()

    def masks(self, pictures: Tensor) -> tuple[Tensor, ...]:
        if isinstance(self._network, PeopleNet):
            return (self._network(pictures),)
        return self._network(pictures, pictures.new_ones(len(pictures), 2)).channels_last()[:1]


class _InHalf(nn.Module):
    def __init__(self, part: nn.Module) -> None:
        super().__init__()
        self.part = part.half()

    def forward(self, features: Tensor) -> Tensor:
        return self.part(features.half()).float()


@lru_cache(maxsize=4)
def _network(weights: Path, modified: int, device: torch.device, half: bool) -> nn.Module:
    """The stem, which is most of the work, may run in half precision. The scans' long sums may not."""
    network = load_people_finder(weights)
    stem = ("stem",) if isinstance(network, PeopleNet) else ("to_4", "to_8", "to_16", "to_32")
    for name in stem if half else ():
        network.add_module(name, _InHalf(network.get_submodule(name)))
    return network.to(device)
