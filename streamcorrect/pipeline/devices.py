"""Chooses where frames are resampled. A GPU does that only if it matches the CPU on a test picture."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from math import inf
from pathlib import Path

import av
from av.codec.hwaccel import HWAccel

from streamcorrect.arrays import Mesh
from streamcorrect.cuda import driver
from streamcorrect.errors import SettingsError, needs_extra
from streamcorrect.media.decode.nvdec import is_nvdec, nvdec
from streamcorrect.media.decode.opening import open_video
from streamcorrect.media.picture import Picture
from streamcorrect.settings import Settings
from streamcorrect.warp import nvidia
from streamcorrect.warp.resample import resample

# The CPU resamples this many pixels in about the time that compiling and checking the GPU's kernels takes.
_PIXELS_THAT_REPAY = 300 * 1920 * 1080


@dataclass(frozen=True)
class Device:
    name: str
    kernel: str
    resample: Callable[[Picture, Picture, Mesh, int | None], None]


CPU = Device("cpu", "LLVM", resample)


@cache
def device_for(name: str) -> Device:
    """Return the device for frames in the CPU's memory. For `auto` that is the CPU, since copying a frame to a GPU and
    back costs about as much as resampling it."""
    if name in ("auto", "cpu") or is_gpu_lost_to_fork():
        return CPU
    return next(working_devices(name), CPU)


def keeping_frames(decoder: HWAccel | None, source: Path, settings: Settings) -> HWAccel | None:
    """Replace NVDEC with one that leaves its frames on the GPU, where they will be resampled, if that pays."""
    if not is_nvdec(decoder) or settings.lut:  # FFmpeg applies a LUT on the CPU
        return decoder
    pays = settings.device == "cuda" or (settings.device == "auto" and _pixels(source, settings) >= _PIXELS_THAT_REPAY)
    return nvdec(keeps_frames=True) if pays and nvidia.works() else decoder


def is_gpu_lost_to_fork() -> bool:
    """Whether this process was forked from one that had started CUDA or MPS. Neither can start again in the child."""
    # Another thread may be part of the way through importing PyTorch.
    checks = (getattr(sys.modules.get(name), "_is_in_bad_fork", None) for name in ("torch.cuda", "torch.mps"))
    return driver.is_lost_to_fork() or any(check() for check in checks if check)


def working_devices(name: str) -> Iterator[Device]:
    """Yield the device if it resamples as the CPU does. One that is not there at all is an error."""
    is_nvidia = name == "cuda" and (driver.cuda_version() or not find_spec("torch"))  # PyTorch calls AMD's cards so too
    return _nvidia() if is_nvidia else _through_pytorch(name)


def _nvidia() -> Iterator[Device]:
    try:
        driver.gpu()
    except driver.CudaError as error:
        raise SettingsError(f"there is no NVIDIA GPU to use ({error}); pass --device cpu") from error
    if nvidia.works():
        yield Device("cuda", "PTX", nvidia.resample)


def _through_pytorch(name: str) -> Iterator[Device]:
    with needs_extra("gpu", f"--device {name}"):
        from streamcorrect.gpu.resampler import DeviceResampler
        from streamcorrect.networks.devices import torch_device

    if (resampler := DeviceResampler(torch_device(name))).works():
        yield Device(name, "grid_sample", resampler)


def _pixels(source: Path, settings: Settings) -> float:
    """Return about how many pixels the trimmed clip has."""
    with open_video(source) as (container, video):
        seconds = min((container.duration or 0) / av.time_base, settings.end or inf) - (settings.start or 0)
        return seconds * float(video.average_rate or 0) * video.codec_context.width * video.codec_context.height
