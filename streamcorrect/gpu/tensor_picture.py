"""A caller's tensor, seen as a picture. This module does not import PyTorch until it is given one."""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from streamcorrect.arrays import Size
from streamcorrect.media.picture import Picture, Plane, from_array

if TYPE_CHECKING:
    from torch import Tensor


class TensorPicture(Picture):
    """A `tensor` that is (height, width), or has its channels first. Floats run from 0 to 1, and count as 8 bits.

    Its samples come to the CPU only if its `planes` are read, which takes far longer than resampling it."""

    def __init__(self, tensor: "Tensor", bgr: bool = False) -> None:
        self.tensor, self.bgr = tensor, bgr
        self._channels = tensor.detach() if tensor.ndim == 3 else tensor.detach()[None]
        self._dtype = np.dtype(np.uint8 if tensor.is_floating_point() else f"u{tensor.element_size()}")
        self._planes: tuple[Plane, ...] = ()
        one_pixel = _one_pixel(len(self._channels), self._dtype, bgr)
        vars(self).update(peak=one_pixel.peak, to_rgb=one_pixel.to_rgb)  # a Picture's own fields are frozen

    @property
    def planes(self) -> tuple[Plane, ...]:  # type: ignore[override]
        self._planes = self._planes or self._planes_of(self.code_values())
        return self._planes

    @property
    def size(self) -> Size:
        return self.tensor.shape[-1], self.tensor.shape[-2]

    @property
    def nbytes(self) -> int:
        return self.tensor.nbytes

    def reduced(self, step: int) -> Picture:
        return Picture(self._planes_of(self.code_values(min(step, *self.size))), self.peak, self.to_rgb)

    def code_values(self, step: int = 1) -> "Tensor":
        """Floats (channels, rows, cols) on the tensor's device, each the mean of `step` squared samples."""
        from torch.nn import functional

        means = functional.avg_pool2d(self._channels.float(), step) if step > 1 else self._channels.float()
        return (means * self.peak).clamp_(0, self.peak) if self.tensor.is_floating_point() else means

    def _planes_of(self, code_values: "Tensor") -> tuple[Plane, ...]:
        import torch

        samples = code_values.round().to(getattr(torch, self._dtype.name)).contiguous().cpu().numpy()
        return tuple(Plane(channel, 0) for channel in samples)


@cache
def _one_pixel(channels: int, dtype: np.dtype, bgr: bool) -> Picture:
    return from_array(np.zeros((1, 1, channels), dtype), bgr)
