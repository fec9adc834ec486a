"""Which PyTorch device a `--device` name means."""

import torch

from streamcorrect.errors import SettingsError


def torch_device(name: str) -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(kind for kind, there in present.items() if there)
    if not present[name]:
        raise SettingsError(f"PyTorch finds no {name} device on this machine; pass --device cpu")
    return torch.device(name)
