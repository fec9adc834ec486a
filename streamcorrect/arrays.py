"""Names for the kinds of array that the package passes around."""

import sys
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Field: TypeAlias = Any  # an array, or a PyTorch tensor on the device that made it
Size: TypeAlias = tuple[int, int]  # width, height
Reach: TypeAlias = tuple[float, float]  # tangents of a perspective view's horizontal and vertical half-angles


def library_of(field: Field) -> ModuleType:
    """NumPy or PyTorch, for code written in the names that they share."""
    return np if isinstance(field, np.ndarray) else sys.modules["torch"]


def on_host(field: Field) -> Array:
    return field if isinstance(field, np.ndarray) else field.cpu().numpy()
