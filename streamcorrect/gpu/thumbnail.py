"""`warp.thumbnail` for a network on a device. A tensor's is made where it is; any other is small enough to send."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from streamcorrect.arrays import Size
from streamcorrect.geometry.mesh import to_units
from streamcorrect.gpu.tensor_picture import TensorPicture
from streamcorrect.media.picture import Picture, Plane
from streamcorrect.warp.thumbnail import Thumbnailer


class DeviceThumbnailer:
    """For pictures of `source_size`."""

    def __init__(self, thumbnailer: Thumbnailer, source_size: Size, device: torch.device) -> None:
        self._thumbnailer, self._device = thumbnailer, device
        halvings, where = thumbnailer.read(Plane(np.broadcast_to(np.uint8(0), source_size[::-1]), 0))
        self._step = 1 << halvings
        grid = to_units(where, tuple(np.maximum(np.right_shift(source_size, halvings), 2))).clip(-1, 1)
        self._grid = torch.tensor(grid[None], dtype=torch.float32, device=device)

    def __call__(self, picture: Picture) -> Tensor:
        """RGB (height, width, 3), 0..255."""
        if not isinstance(picture, TensorPicture):
            return torch.from_numpy(self._thumbnailer(picture)).to(self._device).float()
        colours = picture.code_values(self._step)[: picture.to_rgb.shape[1] - 1].to(self._device)
        sampled = functional.grid_sample(colours[None], self._grid, align_corners=True)[0].movedim(0, -1)
        to_rgb = sampled.new_tensor(picture.to_rgb)
        return (sampled @ to_rgb[:, :-1].T + to_rgb[:, -1]).clamp(0, 255).round()
