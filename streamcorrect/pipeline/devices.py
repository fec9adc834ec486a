"""What `--device` comes to. A GPU does each job only after it has matched the CPU on a test picture."""

import logging
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec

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
    upload: Callable[[Picture], Picture]  # begins to bring a picture to the device
    people_finder: Callable[[Student, Footage], PeopleFinder | None]  # None where the student must stay on the CPU
    resample: Callable[[Picture, Picture, Mesh, int | None], None]


CPU = Device("cpu", "LLVM", lambda picture: picture, lambda student, footage: None, resample)


@cache
def device_for(name: str) -> Device:
    if name == "auto":
        return _cuda_or_cpu()
    return CPU if name == "cpu" else _fastest(name)


def _cuda_or_cpu() -> Device:
    """PyTorch takes seconds to import, so it is left alone without NVIDIA's driver."""
    if not shutil.which("nvidia-smi"):
        return CPU
    if not all(map(find_spec, ("torch", "timm", "onnx"))):
        log.info('There is an NVIDIA GPU here; pip install ".[gpu]" in the streamcorrect checkout would use it')
        return CPU
    try:
        return _fastest("cuda")
    except Exception as error:  # also a PyTorch whose libraries do not load
        log.warning("The NVIDIA GPU is not used: %s", error)
        return CPU


def _fastest(name: str) -> Device:
    if not (device := next(working_devices(name), None)):
        raise SettingsError(f"the {name} device does not resample correctly; pass --device cpu")
    return device


def working_devices(name: str) -> Iterator[Device]:
    """Each kernel that works on a PyTorch device, the fastest first."""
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
