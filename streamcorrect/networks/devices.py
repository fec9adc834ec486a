"""Which PyTorch device a `--device` name means."""

import logging
import shutil

import torch

from streamcorrect.errors import SettingsError

log = logging.getLogger(__name__)


def torch_device(name: str) -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(kind for kind, there in present.items() if there)
        if name == "cpu" and shutil.which("nvidia-smi"):
            log.warning("The NVIDIA GPU is not used: %s", _absence("cuda"))
    if not present[kind := name.partition(":")[0]]:
        raise SettingsError(f"{_absence(kind)}; pass --device cpu")
    return torch.device(name)


def _absence(name: str) -> str:
    if name == "cuda" and not torch.backends.cuda.is_built():
        return (
            "this PyTorch was built without CUDA, as pip's usual one is on Windows "
            "(PyTorch's install page has the command for a cuda build)"
        )
    return f"PyTorch finds no {name} device on this machine"
