"""Tells a PyTorch tensor from an array, without importing PyTorch."""

import sys
from typing import TYPE_CHECKING, TypeGuard

if TYPE_CHECKING:
    from torch import Tensor


def is_tensor(value: object) -> TypeGuard["Tensor"]:
    """A value can be a tensor only if the caller has already imported PyTorch. Another thread may be doing so now."""
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))
