"""Resamples NumPy arrays (height, width, ...) of any type through a mesh."""

from functools import cached_property

import cv2
import numpy as np

from streamcorrect.api.sampling import Interpolation, alias_free_size, is_blank, nearest_pixels
from streamcorrect.arrays import Array, Mesh, Size
from streamcorrect.warp.remap import spread

_OPENCV = {"linear": cv2.INTER_LINEAR, "cubic": cv2.INTER_CUBIC}


class ArraySampler:
    def __init__(self, mesh: Mesh, source_size: Size, size: Size) -> None:
        columns, rows = (np.linspace(0, mesh.shape[1 - axis] - 1, size[axis]) for axis in range(2))
        self._x, self._y = (spread(mesh[..., axis], columns, rows) for axis in range(2))
        self._source_size, self._reduced_size = source_size, alias_free_size(mesh, source_size, size)
        self._blank = is_blank(self._x, self._y, source_size)

    def __call__(self, array: Array, interpolation: Interpolation, fill: float) -> Array:
        warped = array[self._nearest] if interpolation == "nearest" else self._blended(array, interpolation)
        warped[self._blank] = fill
        return warped

    @cached_property
    def _nearest(self) -> tuple[Array, Array]:
        rows, columns = nearest_pixels(self._x, self._y, self._source_size)
        return rows.astype(np.intp), columns.astype(np.intp)

    @cached_property
    def _in_reduced(self) -> tuple[Array, Array]:
        across, down = np.divide(self._reduced_size, self._source_size).tolist()
        return (self._x + 0.5) * across - 0.5, (self._y + 0.5) * down - 0.5

    def _blended(self, array: Array, interpolation: Interpolation) -> Array:
        """Interpolate one channel at a time, since OpenCV limits the number of channels."""
        warped = np.empty(self._x.shape + array.shape[2:], array.dtype)
        for index in np.ndindex(array.shape[2:]):
            plane = np.ascontiguousarray(array[:, :, *index], np.result_type(array.dtype, np.float32))
            plane = cv2.resize(plane, self._reduced_size, interpolation=cv2.INTER_AREA)
            plane = cv2.remap(plane, *self._in_reduced, _OPENCV[interpolation], borderMode=cv2.BORDER_REPLICATE)
            if np.issubdtype(array.dtype, np.integer):
                plane = plane.round().clip(np.iinfo(array.dtype).min, np.iinfo(array.dtype).max)
            warped[:, :, *index] = plane
        return warped
