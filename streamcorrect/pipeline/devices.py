"""Chooses where resampling and the student run. A GPU does a job only if it matches the CPU on a test picture."""

import logging
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module

from streamcorrect.analysis.people import PeopleFinder
from streamcorrect.arrays import Mesh
from streamcorrect.errors import SettingsError, needs_extra
from streamcorrect.lens.footage import Footage
from streamcorrect.media.picture import Picture
from streamcorrect.networks.student import Student
from streamcorrect.warp.resample import resample

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Device:
    name: str
    kernel: str
    upload: Callable[[Picture], Picture]  # starts copying a picture to the device
    people_finder: Callable[[Student, Footage], PeopleFinder | None]  # None where the student must stay on the CPU
    resample: Callable[[Picture, Picture, Mesh, int | None], None]


CPU = Device("cpu", "LLVM", lambda picture: picture, lambda student, footage: None, resample)


@cache
def device_for(name: str) -> Device:
    """`auto` is the CPU: loading and checking PyTorch takes about ten seconds, which a GPU does not win back."""
    if name in ("auto", "cpu"):
        return CPU
    if not (device := next(working_devices(name), None)):
        raise SettingsError(f"the {name} device does not resample correctly; pass --device cpu")
    return device


def is_gpu_lost_to_fork() -> bool:
    """Whether this process was forked from one that had started CUDA or MPS. Neither can start again in the child."""
    torch = sys.modules.get("torch")
    return torch is not None and bool(torch.cuda._is_in_bad_fork() or torch.mps._is_in_bad_fork())


def working_devices(name: str) -> Iterator[Device]:
    """Yield a `Device` for each kernel that works on this PyTorch device, the fastest first."""
    with needs_extra("gpu", f"--device {name}"):
        from streamcorrect.gpu.checks import checked_people_finder, resampler_difference
        from streamcorrect.gpu.resampler import DeviceResampler
        from streamcorrect.gpu.transfer import resident
        from streamcorrect.networks.devices import torch_device

    device = torch_device(name)
    for kernel, module in (("Triton", "fused"), ("grid_sample", "portable"))[name != "cuda" :]:
        try:
            resampler = DeviceResampler(device, import_module(f"streamcorrect.gpu.{module}").warp_plane)
            agrees = resampler_difference(resampler) <= 1
        except Exception:  # a missing compiler, an old driver, a card that is too old: each fails in its own way
            log.debug("%s fails on %s", kernel, name, exc_info=True)
            continue
        if agrees:
            finder = partial(checked_people_finder, device=device)
            yield Device(name, kernel, partial(resident, device=device), finder, resampler)
