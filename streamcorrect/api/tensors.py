"""Resamples PyTorch tensors (..., height, width) on their own device. Import this only after a caller passes one."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from streamcorrect.api.sampling import Interpolation, alias_free_size, is_blank, nearest_pixels
from streamcorrect.arrays import Array, Mesh, Size
from streamcorrect.cuda.array import DeviceArray
from streamcorrect.cuda.driver import CudaError
from streamcorrect.cuda.stream import stream
from streamcorrect.errors import MediaError
from streamcorrect.warp import nvidia

_MODES = {"linear": "bilinear", "cubic": "bicubic"}
_SIGNED = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}
_KERNEL_PEAKS = {torch.uint8: 255, torch.uint16: 65535, torch.float32: 1}
_OVERSHOOT = 0.25  # how far a float frame may stray beyond 0 to 1, as it can after a resize


class TensorSampler:
    """Resamples tensors through one mesh. Only the mesh is copied to the device, and the maps are built there."""

    def __init__(self, mesh: Mesh, source_size: Size, size: Size, device: torch.device) -> None:
        self._source_size, self._reduced_size = source_size, alias_free_size(mesh, source_size, size)
        with torch.inference_mode(False):  # maps made in inference mode would block a later call's gradients
            nodes = torch.tensor(mesh.transpose(2, 0, 1).copy(), dtype=torch.float32, device=device)
            self._x, self._y = functional.interpolate(nodes[None], size[::-1], mode="bilinear", align_corners=True)[0]
            self._blank = is_blank(self._x, self._y, source_size)
            centres = torch.stack([self._x, self._y], dim=-1) + 0.5
            self._grid = 2 * centres[None] / centres.new_tensor(source_size) - 1

    def __call__(self, tensor: Tensor, interpolation: Interpolation, fill: float) -> Tensor:
        blank = tensor.new_tensor(fill)
        if interpolation != "nearest":
            tensor = self._blended(tensor, interpolation)
        if signed := _SIGNED.get(kind := tensor.dtype):  # PyTorch can do little with the unsigned types
            tensor, blank = tensor.view(signed), blank.view(signed)
        if interpolation == "nearest":
            tensor = tensor[..., *self._nearest]
        warped = torch.where(self._blank, blank, tensor)
        return warped.view(kind) if signed else warped

    @cached_property
    def _nearest(self) -> tuple[Tensor, Tensor]:
        with torch.inference_mode(False):
            rows, columns = nearest_pixels(self._x, self._y, self._source_size)
            return rows.long(), columns.long()

    def _blended(self, tensor: Tensor, interpolation: Interpolation) -> Tensor:
        exact = torch.float64 if tensor.dtype in (torch.float64, torch.int64) else torch.float32
        planes = tensor.reshape(1, -1, *tensor.shape[-2:]).to(exact)
        if self._reduced_size != self._source_size:
            planes = functional.interpolate(planes, self._reduced_size[::-1], mode="bilinear", antialias=True)
        planes = functional.grid_sample(planes, self._grid.to(exact), _MODES[interpolation], "border", False)
        if not tensor.is_floating_point():
            planes = planes.round().clamp(torch.iinfo(tensor.dtype).min, torch.iinfo(tensor.dtype).max)
        return planes.reshape(*tensor.shape[:-2], *self._x.shape).to(tensor.dtype)


def resampled_by_kernel(source: Tensor, target: Tensor, mesh: Mesh) -> bool:
    """Fill one frame from another with the CUDA kernel that resamples video, on PyTorch's current stream.

    Return False if PyTorch must do it: on another kind of device, for a gradient or double precision, or if the kernel
    fails.
    """
    needs_gradient = source.requires_grad and torch.is_grad_enabled()
    if not source.is_cuda or torch.version.hip or needs_gradient or source.dtype == torch.float64:
        return False
    kind = source.dtype if source.dtype in _KERNEL_PEAKS else torch.float32
    read = source.to(kind).contiguous()
    written = target if target.dtype == kind else torch.empty_like(target, dtype=kind)
    try:
        channels = _device_arrays(read), _device_arrays(written)
    except CudaError:
        return False
    if not nvidia.resampled_arrays(*channels, _KERNEL_PEAKS[kind], mesh):
        return False
    if written is not target:
        target.copy_(written)
    return True


def _device_arrays(frame: Tensor) -> list[DeviceArray]:
    """Return each channel, with no copy."""
    on = stream(frame.get_device(), torch.cuda.current_stream(frame.device).cuda_stream)
    dtype, (rows, cols) = np.dtype(str(frame.dtype).removeprefix("torch.")), frame.shape[-2:]
    strides = (frame.stride(-2) * dtype.itemsize, frame.stride(-1) * dtype.itemsize)
    channels = frame.unbind() if frame.ndim == 3 else [frame]
    return [DeviceArray(channel.data_ptr(), (rows, cols), strides, dtype, on, channel) for channel in channels]


def check_frame(frame: Tensor) -> None:
    """Refuse a tensor that is not one frame: (height, width), or 1 to 4 channels first, of a type and range that
    pictures have."""
    has_channels = frame.ndim == 2 or (frame.ndim == 3 and 1 <= len(frame) <= 4)
    if not has_channels or not (frame.is_floating_point() or frame.dtype in (torch.uint8, torch.uint16)):
        raise MediaError(
            "a tensor's frame is uint8, uint16 or float, with 1 to 4 channels first, "
            f"not {frame.dtype} of shape {tuple(frame.shape)}"
        )
    if frame.is_floating_point() and not ((frame - 0.5).abs() <= 0.5 + _OVERSHOOT).all():
        raise MediaError("a float frame runs from 0 to 1; normalise it after correcting it, or pass it to warp")


def frame_array(frame: Tensor) -> Array:
    """Return the frame as a NumPy array of integers, with its channels last."""
    if frame.is_floating_point():
        frame = (frame.detach().float().clamp(0, 1) * 255).round().to(torch.uint8)
    return (frame.movedim(0, -1) if frame.ndim == 3 else frame).numpy(force=True)


def frame_tensor(array: Array) -> Tensor:
    """Return the array as a tensor with its channels first."""
    tensor = torch.from_numpy(array)
    return tensor.movedim(-1, 0).contiguous() if tensor.ndim == 3 else tensor


def points_array(points: Tensor) -> Array:
    return points.detach().cpu().double().numpy()


def points_like(given: Tensor, points: Array) -> Tensor:
    """Return `points` on the device of `given`, in float32 or better: half precision cannot tell neighbouring pixels
    apart."""
    return torch.tensor(points, dtype=torch.promote_types(given.dtype, torch.float32), device=given.device)
