"""Adapts a caller's frames, which may be tensors, to the pipeline."""

from typing import TYPE_CHECKING, Any

import numpy as np

from streamcorrect.api.kinds import is_tensor
from streamcorrect.api.warp import Warp
from streamcorrect.arrays import Mesh, Size
from streamcorrect.gpu.tensor_picture import TensorPicture
from streamcorrect.media.frames import Draw, SourceFrame, source_frame
from streamcorrect.media.picture import Picture
from streamcorrect.pipeline.rendering import PlacedPicture

if TYPE_CHECKING:
    from torch import Tensor


class PlacedTensor(TensorPicture, PlacedPicture):
    """A picture whose `tensor` is resampled. Its planes serve only for observations."""

    def __init__(self, tensor: "Tensor", bgr: bool, resample: "TensorResampler") -> None:
        super().__init__(tensor, bgr)
        vars(self).update(resample=resample)

    def part(self, left: int, top: int, size: Size) -> TensorPicture:
        return TensorPicture(self.tensor[..., top : top + size[1], left : left + size[0]], self.bgr)


class TensorResampler:
    """Resamples tensors on their own device, and keeps their gradients. The last mesh's maps are cached."""

    def __init__(self) -> None:
        self._last: tuple[Mesh, Warp] | None = None

    def __call__(self, source: Picture, target: Picture, mesh: Mesh, threads: int | None = None) -> None:
        from streamcorrect.api.tensors import resampled_by_kernel

        assert isinstance(source, TensorPicture) and isinstance(target, TensorPicture)
        if resampled_by_kernel(source.tensor, target.tensor, mesh):
            return
        if not self._last or self._last[0] is not mesh:
            self._last = mesh, Warp(mesh, source.size, (target.tensor.shape[-1], target.tensor.shape[-2]))
        warped = self._last[1].warp(source.tensor, "cubic")
        target.tensor.copy_(warped.clamp(0, 1) if warped.is_floating_point() else warped)


def given_frame(frame: Any, time: float, bgr: bool, resample: TensorResampler | None = None) -> SourceFrame[Any]:
    """Wrap a caller's frame. A tensor is copied on its own device, so the caller may reuse it."""
    if not is_tensor(frame):
        return source_frame(frame, time, bgr)
    from streamcorrect.api.tensors import check_frame, frame_array, frame_tensor

    check_frame(frame)
    if frame.is_cpu and not frame.is_floating_point():  # our own resampler is far quicker there than PyTorch's
        source = source_frame(frame_array(frame), time, bgr)
        return SourceFrame[Any](source.picture, time, lambda size, draw: frame_tensor(source.redrawn(size, draw)))
    resample = resample or TensorResampler()
    picture = PlacedTensor(frame.clone(), bgr, resample)

    def redrawn(size: Size, draw: Draw) -> "Tensor":
        draw(target := PlacedTensor(picture.tensor.new_empty((*frame.shape[:-2], size[1], size[0])), bgr, resample))
        return target.tensor

    return SourceFrame[Any](picture, time, redrawn)


def is_batch(frames: object) -> bool:
    return is_tensor(frames) and frames.ndim == 4 and len(frames) > 0


def stacked(parts: list[Any]) -> Any:
    """Stack arrays or tensors along a new first axis."""
    if not is_tensor(parts[0]):
        return np.stack(parts)
    import torch

    return torch.stack(parts)
