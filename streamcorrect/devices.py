"""What `--device` comes to. A GPU's resampler is used only after it has matched the CPU's on a test picture."""

import logging
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.errors import SettingsError, needs_extra
from streamcorrect.media.picture import Picture, blank_picture, from_array, to_array
from streamcorrect.warp.mesh import to_pixels, unit_grid
from streamcorrect.warp.resample import resample

log = logging.getLogger(__name__)

Resampler = Callable[[Picture, Picture, Array, int | None], None]


@dataclass(frozen=True)
class Device:
    name: str
    kernel: str
    resample: Resampler


CPU = Device("cpu", "Numba", resample)


@cache
def device_for(name: str) -> Device:
    """`auto` is CUDA where it works. PyTorch takes seconds to import, so it is left alone without NVIDIA's driver."""
    if name == "cpu" or (name == "auto" and not shutil.which("nvidia-smi")):
        return CPU
    if name == "auto" and not all(map(find_spec, ("torch", "timm", "onnx"))):
        log.info('There is an NVIDIA GPU here; pip install ".[gpu]" in the streamcorrect checkout would use it')
        return CPU
    try:
        return next(working_devices("cuda" if name == "auto" else name))
    except StopIteration:
        if name != "auto":
            raise SettingsError(f"the {name} device does not resample correctly; pass --device cpu") from None
    except SettingsError:
        if name != "auto":
            raise
    return CPU


def working_devices(name: str) -> Iterator[Device]:
    """Each kernel that works on a PyTorch device, the fastest first."""
    with needs_extra("gpu", f"--device {name}"):
        from streamcorrect.gpu.resampler import DeviceResampler
        from streamcorrect.networks.devices import torch_device

    device = torch_device(name)
    for kernel, module in (("Triton", "fused"), ("grid_sample", "portable"))[name != "cuda" :]:
        try:
            resampler = DeviceResampler(device, import_module(f"streamcorrect.gpu.{module}").warp_plane)
            agrees = difference_from_cpu(resampler) <= 1
        except Exception:  # a missing compiler, an old driver, a card that is too old: each fails in its own way
            log.debug("%s fails on %s", kernel, name, exc_info=True)
            continue
        if agrees:
            yield Device(name, kernel, resampler)


def difference_from_cpu(resampler: Resampler) -> int:
    """The largest, in code values, on noise through a gentle warp."""
    source, size = from_array(np.random.default_rng(0).integers(256, size=(90, 160, 3), dtype=np.uint8)), (150, 84)
    grid = unit_grid((17, 10))
    mesh = to_pixels(grid * (0.95 - 0.05 * (grid**2).sum(axis=-1, keepdims=True)), source.size)
    results = [blank_picture(source, size) for _ in range(2)]
    for run, result in zip((resampler, resample), results, strict=True):
        run(source, result, mesh, 1)
    return int(np.abs(to_array(results[0]).astype(int) - to_array(results[1])).max())
