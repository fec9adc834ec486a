"""`streamcorrect doctor`: tries each kernel, codec, device and extra, and prints whether it works."""

import argparse
import os
import platform
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec

import av
import numpy as np

from streamcorrect.api.corrector import Corrector
from streamcorrect.errors import StreamcorrectError
from streamcorrect.media.encode import hardware
from streamcorrect.media.encode.encoders import default_encoding
from streamcorrect.media.encode.form import Form
from streamcorrect.networks.student import SHIPPED_STUDENT
from streamcorrect.pipeline.devices import device_for, working_devices
from streamcorrect.warp.resample import kernel_name

_CODECS = {"h264": "yuv420p", "hevc": "yuv420p10le", "av1": "yuv420p", "prores": "yuv422p10le", "dnxhr": "yuv422p"}
_ON_HARDWARE = {
    "H.264": ("h264", "yuv420p"),
    "HEVC": ("hevc", "yuv420p"),
    "HEVC 10": ("hevc", "yuv420p10le"),
    "AV1": ("av1", "yuv420p"),
}
_EXTRAS = {
    "gpu": "streamcorrect.networks.loading",
    "teacher": "streamcorrect.analysis.detr",
    "train": "streamcorrect.research.training.export",
    "yolo": "streamcorrect.analysis.yolo",
    "demo": "gradio",
    "virtualcam": "pyvirtualcam",
    "cluster": "distributed",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-extras", action="store_true", help="do not import the extras, which takes a while")


def run(options: argparse.Namespace) -> int:
    print(f"streamcorrect {version('streamcorrect')}, Python {platform.python_version()}, PyAV {av.__version__}")
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores")
    base = [
        _show("kernel", lambda: _corrects(people="off") and kernel_name()),
        _show("student", partial(_corrects, people="student")),
        _show("rectangle", partial(_corrects, people="off", frame="rectangle")),
    ]
    for codec, pixel_format in _CODECS.items():
        _show(default_encoding(codec, pixel_format).encoder, partial(_encodes, codec, pixel_format))
    for name, job in _ON_HARDWARE.items():
        _show(f"chip: {name}", partial(_hardware_encoders, *job))
    _show("chip: decoder", lambda: ", ".join(engine.name for engine, _ in hardware.decoders_of("h264")))
    _show("--device auto", lambda: f"{device_for('auto').name}, but DETR, YOLO and training take a GPU if they can")
    if not options.no_extras:
        for name in ("cuda", "mps"):
            _show(name, partial(_kernels, name))
        for extra, module in _EXTRAS.items():
            _show(f"[{extra}]", partial(_imports, module))
        _show("[mamba]", _scans_with_mamba_ssm)
    return 0 if all(base) else 1


def _show(name: str, trial: Callable[[], str | bool]) -> bool:
    try:
        result = trial()
        answer = result if result and isinstance(result, str) else "yes" if result else "no"
    except Exception as error:  # any failure is an answer to report
        result, answer = False, f"no: {' '.join(str(error).split())}"
    print(f"{name:15}{answer}")
    return bool(result)


def _corrects(**settings: str) -> bool:
    flat = np.full((90, 160, 3), 99, np.uint8)
    return bool((Corrector((160, 90), None, lens="fisheye:120", device="cpu", **settings)(flat) == 99).all())  # type: ignore[arg-type]


def _encodes(codec: str, pixel_format: str) -> bool:
    encoder = Form((256, 256)).opened(default_encoding(codec, pixel_format))
    return bool(encoder.encode(av.VideoFrame(256, 256, pixel_format)) + encoder.encode(None))


def _hardware_encoders(codec: str, pixel_format: str) -> str:
    faults = hardware.encoders_of(codec, pixel_format).items()
    return "; ".join(f"not {name}, since {fault}" if fault else name for name, fault in faults)


def _kernels(device: str) -> str:
    if not (kernels := ", ".join(working.kernel for working in working_devices(device))):
        return ""
    from streamcorrect.gpu.student_trial import working_tuning
    from streamcorrect.networks.devices import torch_device

    tuning = working_tuning(SHIPPED_STUDENT, torch_device(device))
    return f"{kernels}; the student {f'in {tuning}' if tuning else 'stays on the CPU'}"


def _scans_with_mamba_ssm() -> bool:
    if not find_spec("mamba_ssm"):
        raise StreamcorrectError("after that extra, run pip install --no-build-isolation mamba-ssm")
    from streamcorrect.networks.devices import torch_device
    from streamcorrect.networks.mamba import library_scan

    return bool(library_scan(torch_device("cuda")))


def _imports(module: str) -> bool:
    return bool(import_module(module))
