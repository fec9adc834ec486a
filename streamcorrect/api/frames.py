"""A caller's frames, which may be tensors."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from streamcorrect.api.kinds import is_tensor
from streamcorrect.api.warp import Warp
from streamcorrect.arrays import Array
from streamcorrect.media.frames import SourceFrame, source_frame

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True, kw_only=True)
class TensorFrame(SourceFrame[Array]):
    """Its `picture` is only for looking at."""

    tensor: "Tensor"


def given_frame(frame: Any, time: float, bgr: bool, is_looked_at: bool = True) -> SourceFrame[Any]:
    """A tensor is copied on its device, so the caller may reuse it; and to the CPU only if it `is_looked_at`."""
    if not is_tensor(frame):
        return source_frame(frame, time, bgr)
    from streamcorrect.api.tensors import check_frame, frame_array, frame_tensor

    check_frame(frame)
    if frame.is_cpu and not frame.is_floating_point():  # our own resampler is far quicker there than PyTorch's
        source = source_frame(frame_array(frame), time, bgr)
        return SourceFrame[Any](source.picture, time, lambda size, draw: frame_tensor(source.redrawn(size, draw)))
    array = frame_array(frame) if is_looked_at else np.zeros(frame.shape[-2:], np.uint8)
    return TensorFrame(**vars(source_frame(array, time, bgr)), tensor=frame.clone())


def is_batch(frames: object) -> bool:
    return is_tensor(frames) and frames.ndim == 4 and len(frames) > 0


def corrected_tensor(frame: TensorFrame, warp: Warp) -> "Tensor":
    warped = warp.warp(frame.tensor, "cubic")
    return warped.clamp(0, 1) if warped.is_floating_point() else warped


def stacked(parts: list[Any]) -> Any:
    """Of arrays, or of tensors."""
    if not is_tensor(parts[0]):
        return np.stack(parts)
    import torch

    return torch.stack(parts)
