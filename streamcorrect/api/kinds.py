"""Telling a PyTorch tensor from an array, without importing PyTorch."""

import sys
from typing import TYPE_CHECKING, TypeGuard

if TYPE_CHECKING:
    from torch import Tensor


def is_tensor(value: object) -> TypeGuard["Tensor"]:
    """Whoever holds a tensor has imported PyTorch already."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)
