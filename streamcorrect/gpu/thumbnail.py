"""`warp.thumbnail` on a device."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from streamcorrect.geometry.mesh import to_units
from streamcorrect.gpu.transfer import Resident, code_values, planes_of, uploaded
from streamcorrect.media.picture import Plane
from streamcorrect.warp.thumbnail import Thumbnailer, pq_to_sdr


class DeviceThumbnailer:
    def __init__(self, thumbnailer: Thumbnailer, device: torch.device) -> None:
        self._thumbnailer, self._device = thumbnailer, device
        self._sdr = uploaded(pq_to_sdr().astype(float), device)
        self._reads: dict[object, tuple[int, Tensor]] = {}

    def __call__(self, picture: Resident) -> Tensor:
        """RGB (1, height, width, 3), 0..255."""
        channels = []
        for plane, samples in zip(picture.planes[: picture.to_rgb.shape[1] - 1], planes_of(picture), strict=False):
            halvings, grid = self._read(plane)
            small = functional.avg_pool2d(code_values(samples)[None, None], 1 << halvings)
            channels.append(functional.grid_sample(small, grid, align_corners=True)[0])
        to_rgb = uploaded(picture.to_rgb, self._device)
        rgb = (torch.stack(channels, dim=-1) @ to_rgb[:, :-1].T + to_rgb[:, -1]).clamp(0, 255).round()
        return self._sdr[rgb.long()] if picture.pq else rgb

    def _read(self, plane: Plane) -> tuple[int, Tensor]:
        if (key := (plane.samples.shape, plane.step, plane.offset)) not in self._reads:
            halvings, where = self._thumbnailer.read(plane)
            size = np.maximum(np.right_shift(plane.samples.shape[::-1], halvings), 2)
            self._reads[key] = halvings, uploaded(to_units(where, tuple(size)).clip(-1, 1)[None], self._device)
        return self._reads[key]
