"""`streamcorrect doctor`: tries each kernel, codec, device and extra, and prints whether it works."""

import argparse
import os
import platform
import site
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import av
import numpy as np

from streamcorrect import verdicts
from streamcorrect.api.corrector import Corrector
from streamcorrect.cuda.driver import cuda_version
from streamcorrect.errors import StreamcorrectError, needs_extra
from streamcorrect.media.encode import hardware
from streamcorrect.media.encode.encoders import default_encoding
from streamcorrect.media.encode.form import Form
from streamcorrect.networks.student import SHIPPED_STUDENT
from streamcorrect.pipeline.devices import working_devices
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
    parser.add_argument("--again", action="store_true", help="forget which trials passed earlier, and run them all")


def run(options: argparse.Namespace) -> int:
    verdicts.forget(passes=options.again)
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
    if not options.no_extras:
        gpu = "mps" if sys.platform == "darwin" else "cuda"
        if _show(gpu, partial(_kernels, gpu)):
            _show(f"{gpu}: student", partial(_once, _student_on, gpu))
        for extra, module in _EXTRAS.items():
            _show(f"[{extra}]", partial(_once, _imports, module))
        _show("[mamba]", partial(_once, _scans_with_mamba_ssm, "cuda"))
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


def _once(trial: Callable[[str], str | bool], subject: str) -> str | bool:
    """Remember a pass until any package is installed or removed, since importing PyTorch alone takes seconds."""
    folders = [Path(folder) for folder in (*site.getsitepackages(), site.getusersitepackages())]
    packages = [(folder, folder.stat().st_mtime_ns) for folder in folders if folder.exists()]
    return verdicts.remembered(["doctor", trial.__name__, subject, cuda_version(), packages], partial(trial, subject))


def _kernels(device: str) -> str:
    return ", ".join(working.kernel for working in working_devices(device))


def _student_on(device: str) -> str | bool:
    with needs_extra("gpu", "the student on a GPU"):
        from streamcorrect.gpu.student_trial import working_tuning
        from streamcorrect.networks.devices import torch_device

    tuning = working_tuning(SHIPPED_STUDENT, torch_device(device))
    return f"in {tuning}" if tuning else False


def _scans_with_mamba_ssm(device: str) -> bool:
    if not find_spec("mamba_ssm"):
        raise StreamcorrectError("after that extra, run pip install --no-build-isolation mamba-ssm")
    from streamcorrect.networks.devices import torch_device
    from streamcorrect.networks.mamba import library_scan

    return bool(library_scan(torch_device(device)))


def _imports(module: str) -> bool:
    return bool(import_module(module))
