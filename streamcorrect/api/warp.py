"""One frame's warp, to apply to the points, boxes and masks that go with the frame."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from streamcorrect.api.kinds import is_tensor
from streamcorrect.api.layers import ArraySampler
from streamcorrect.api.points import Carry, carried_boxes, output_points, source_points
from streamcorrect.api.sampling import Interpolation
from streamcorrect.arrays import Array, Mesh, Size
from streamcorrect.errors import MediaError, SettingsError

if TYPE_CHECKING:
    import torch

    from streamcorrect.api.tensors import TensorSampler


class Warp:
    """Maps frames of `source_size` to frames of `size` through a `mesh` (rows, cols, 2). Both sizes are a width and
    height as stored."""

    def __init__(self, mesh: Mesh, source_size: Size, size: Size) -> None:
        if np.shape(mesh)[2:] != (2,) or min(np.shape(mesh)) < 2:
            raise SettingsError(f"one frame's mesh is (rows, cols, 2), not {np.shape(mesh)}")
        self.mesh, self.source_size, self.size = np.array(mesh), frame_size(source_size), frame_size(size)
        self.mesh.flags.writeable = False
        self._on_device: dict[torch.device, TensorSampler] = {}

    def __reduce__(self) -> tuple[type["Warp"], tuple[Mesh, Size, Size]]:
        """Pickle without the cached maps, which are as large as a frame."""
        return Warp, (self.mesh, self.source_size, self.size)

    def to_output(self, places: Any) -> Any:
        """Map the source's points (..., 2) of x, y, or its boxes (..., 4) of x1, y1, x2, y2, to the output.

        A point that is out of view is NaN. A box is cut to the part that is in view, and is NaN if no part is.
        """
        return _carried(places, self.source_size, self.size, self._output_points, self._source_points)

    def to_source(self, places: Any) -> Any:
        """Map the output's points or boxes to the source. This is the inverse of `to_output`."""
        return _carried(places, self.size, self.source_size, self._source_points, self._output_points)

    def warp(self, array: Any, interpolation: Interpolation | None = None, fill: float = 0) -> Any:
        """Warp a NumPy array (height, width, ...) or a tensor (..., height, width), keeping its type and device.

        Interpolation is by default `linear` for floats and `nearest` for other types. Pixels that lie outside the
        source get the value `fill`.
        """
        if is_tensor(array):
            self._check_shape(array.shape[-2:], array.shape, "a tensor is (..., {}, {})")
            how = _interpolation(interpolation, str(array.dtype).removeprefix("torch."), fill)
            return self._tensor_sampler(array.device)(array, how, fill)
        array = np.asarray(array)
        self._check_shape(array.shape[:2], array.shape, "an array is ({}, {}, ...)")
        return self._array_sampler(array, _interpolation(interpolation, array.dtype.name, fill), fill)

    def _output_points(self, points: Array) -> Array:
        return output_points(points, self.mesh, self.source_size, self.size)

    def _source_points(self, points: Array) -> Array:
        return source_points(points, self.mesh, self.source_size, self.size)

    def _check_shape(self, sides: tuple[int, ...], shape: tuple[int, ...], rule: str) -> None:
        if tuple(sides) != self.source_size[::-1] or 0 in shape:
            raise MediaError(f"to match these frames, {rule.format(*self.source_size[::-1])}, not {tuple(shape)}")

    @cached_property
    def _array_sampler(self) -> ArraySampler:
        return ArraySampler(self.mesh, self.source_size, self.size)

    def _tensor_sampler(self, device: "torch.device") -> "TensorSampler":
        from streamcorrect.api.tensors import TensorSampler

        if device not in self._on_device:
            self._on_device[device] = TensorSampler(self.mesh, self.source_size, self.size, device)
        return self._on_device[device]


def frame_size(size: Any) -> Size:
    try:
        width, height = map(int, size)
    except (TypeError, ValueError, OverflowError):
        width = height = 0
    if min(width, height) < 2 or isinstance(size, str):
        raise SettingsError(f"a size is the frames' width and height, not {size!r}")
    return width, height


def _carried(places: Any, size: Size, other_size: Size, forth: Carry, back: Carry) -> Any:
    if is_tensor(places):
        from streamcorrect.api.tensors import points_array, points_like

        return points_like(places, _carried(points_array(places), size, other_size, forth, back))
    try:
        places = np.array(places, float)
    except (TypeError, ValueError):
        raise SettingsError("points and boxes are arrays of numbers") from None
    if places.shape != (0,) and places.shape[-1:] not in ((2,), (4,)):
        raise SettingsError(f"points are (..., 2) of x, y and boxes (..., 4) of x1, y1, x2, y2, not {places.shape}")
    if not places.size:
        return places
    if places.shape[-1] == 2:
        return forth(places.reshape(-1, 2)).reshape(places.shape)
    if (places[..., 2:] < places[..., :2]).any():
        raise SettingsError("a box is x1, y1, x2, y2, with its top left corner first, and not a width and height")
    return carried_boxes(places.reshape(-1, 4), size, other_size, forth, back).reshape(places.shape)


def _interpolation(wanted: Interpolation | None, kind: str, fill: float) -> Interpolation:
    """Choose the interpolation for values of the type named `kind`, and check that the type can hold `fill`."""
    is_float, is_integer = "float" in kind, kind.startswith(("int", "uint"))
    if not (is_float or is_integer or kind == "bool"):
        raise MediaError(f"warp takes floats, integers or bool, not {kind}")
    if wanted not in (None, *get_args(Interpolation)):
        raise SettingsError(f"interpolation is 'nearest', 'linear' or 'cubic', not {wanted!r}")
    if kind == "bool" and wanted not in (None, "nearest"):
        raise SettingsError(f"bool has no values in between for {wanted} interpolation; convert it to float")
    if not is_float:
        least, most = (np.iinfo(kind).min, np.iinfo(kind).max) if is_integer else (0, 1)
        if not least <= fill <= most or fill != int(fill):
            raise SettingsError(f"{kind} cannot hold a fill of {fill}")
    return wanted or ("linear" if is_float else "nearest")
