"""Names for the kinds of array that the package passes around."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Size: TypeAlias = tuple[int, int]  # width, height
Reach: TypeAlias = tuple[float, float]  # tangents of a perspective view's horizontal and vertical half-angles
