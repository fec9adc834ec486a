"""Names for the kinds of array that the package passes around.

In *units*, a picture spans -1 to 1 each way, from its first pixel centre to its last. A field over a picture holds a
value at each of a grid of nodes, spread evenly over the same span.
"""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Size: TypeAlias = tuple[int, int]  # width, height
Reach: TypeAlias = tuple[float, float]  # tangents of a perspective view's horizontal and vertical half-angles

Units: TypeAlias = Array  # (..., 2) of x, y
Rays: TypeAlias = Array  # (..., 3): x right, y down, z forward
Mask: TypeAlias = Array  # (rows, cols) of 0 to 1, over a whole picture
Mesh: TypeAlias = Array  # (rows, cols, 2): the source pixel that each output node shows, as stored
ForwardFlow: TypeAlias = Array  # (rows, cols, 2): how far each node's content moves, in units
BackwardFlow: TypeAlias = Array  # (rows, cols, 2): the offset from each node to its content's origin, in units
