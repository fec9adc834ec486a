"""The student's search for people, on a device. Only the small masks come back."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor, nn

from streamcorrect.analysis.lookout import BATCH
from streamcorrect.arrays import Mask
from streamcorrect.gpu.replay import Replayed, Step
from streamcorrect.gpu.thumbnail import DeviceThumbnailer
from streamcorrect.lens.footage import Footage
from streamcorrect.media.picture import Picture
from streamcorrect.networks.loading import load_people_finder
from streamcorrect.networks.people_net import PeopleNet
from streamcorrect.networks.student import Student
from streamcorrect.warp.thumbnail import frame_thumbnailer


@dataclass(frozen=True)
class Tuning:
    half: bool = False
    graphs: bool = False  # for batches

    def __str__(self) -> str:
        return f"{'half' if self.half else 'single'} precision{', CUDA graphs' if self.graphs else ''}"


class DevicePeopleFinder:
    """Any number of threads may call it, but only one may ask for batches."""

    def __init__(self, student: Student, footage: Footage, device: torch.device, tuning: Tuning) -> None:
        self._network = _network(student.path, student.path.stat().st_mtime_ns, device, tuning.half)
        self._device = next(self._network.parameters()).device  # with its index, which another thread would not know
        self._size = student.input_size(footage.upright_aspect)
        thumbnailer = frame_thumbnailer(self._size, footage.size, footage.orientation)
        self._thumbnailer = DeviceThumbnailer(thumbnailer, footage.size, self._device)
        self._batch_step: Step = Replayed(self.masks) if tuning.graphs else self.masks

    @torch.inference_mode()
    def __call__(self, picture: Picture) -> Mask:
        with torch.autocast(self._device.type, enabled=False):  # the caller's thread may have it on
            (masks,) = self.masks(self._thumbnailer(picture)[None])
        return masks[0].cpu().numpy()

    @torch.inference_mode()
    def in_each(self, pictures: Sequence[Picture]) -> list[Mask]:
        """The masks of up to `BATCH` pictures. The first call records any graph, even with no pictures."""
        batch = torch.zeros(BATCH, *self._size[::-1], 3, dtype=torch.float32, device=self._device)  # a graph's one size
        with torch.autocast(self._device.type, enabled=False):
            for index, picture in enumerate(pictures):
                batch[index] = self._thumbnailer(picture)
            (masks,) = self._batch_step(batch)
        return list(masks[: len(pictures)].cpu().numpy())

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
