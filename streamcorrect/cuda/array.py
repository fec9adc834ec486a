"""A plane of samples in a card's memory."""

import ctypes
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.cuda.stream import Rows, Stream

_ROW_ALIGNMENT = 256  # bytes
_DLPACK_CUDA = 2  # kDLCUDA
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@dataclass(frozen=True)
class DeviceArray:
    """It is described as a NumPy array is."""

    address: int
    shape: tuple[int, int]
    strides: tuple[int, int]
    dtype: np.dtype[Any]
    stream: Stream  # on which it is read and written
    owner: object  # keeps the memory allocated

    @classmethod
    def empty(cls, stream: Stream, shape: tuple[int, ...], dtype: np.dtype[Any], channels: int = 1) -> "DeviceArray":
        """Allocate a plane, with room between its samples for the other `channels`."""
        (rows, cols), pitch = shape, dtype.itemsize * channels
        stride = -(-cols * pitch // _ROW_ALIGNMENT) * _ROW_ALIGNMENT
        block = stream.allocate(rows * stride)
        return cls(block.address, (rows, cols), (stride, pitch), dtype, stream, block)

    @classmethod
    def of(cls, stream: Stream, samples: Array) -> "DeviceArray":
        (copy := cls.empty(stream, samples.shape, samples.dtype)).copy_from(np.ascontiguousarray(samples))
        return copy

    @property
    def arguments(self) -> tuple[int, ...]:
        """What a kernel is told of it: the fields of `cuda.grid.Strided`."""
        return self.address, *self.strides, *self.shape[::-1]

    def __getitem__(self, window: tuple[slice, slice]) -> "DeviceArray":
        rows, cols = (range(side)[part] for side, part in zip(self.shape, window, strict=True))
        address = self.address + rows.start * self.strides[0] + cols.start * self.strides[1]
        strides = (self.strides[0] * rows.step, self.strides[1] * cols.step)
        return replace(self, address=address, shape=(len(rows), len(cols)), strides=strides)

    def next_channel(self) -> "DeviceArray":
        return replace(self, address=self.address + self.dtype.itemsize)

    def copy_from(self, samples: Array) -> None:
        """Copy whole rows from an array that is packed alike, and so any later channel too."""
        self.stream.upload(_rows_of(samples), self._rows, *self._extent(samples))

    def copy_to(self, samples: Array) -> None:
        """The reverse of `copy_from`."""
        self.stream.download(self._rows, _rows_of(samples), *self._extent(samples))

    def downloaded(self) -> Array:
        """Return this channel alone, as a contiguous array."""
        (rows, cols), channels = self.shape, self.strides[1] // self.dtype.itemsize
        span = np.empty((rows, (cols - 1) * channels + 1), self.dtype)
        self.stream.download(self._rows, _rows_of(span), span[0].nbytes, rows)
        return np.ascontiguousarray(span[:, ::channels])

    def __dlpack__(self, stream: object = None) -> object:
        """NumPy makes the capsule, for an array at our address that nothing reads. Its deleter then keeps the memory
        for as long as an encoder holds the frame, and is safe on any thread and while Python exits."""
        layout = {"shape": self.shape, "strides": self.strides, "typestr": self.dtype.str}
        interface = {"version": 3, "data": (self.address, False), **layout}
        capsule = np.asarray(SimpleNamespace(__array_interface__=interface, owner=self.owner)).__dlpack__()
        device = _capsule_pointer(capsule, b"dltensor") + ctypes.sizeof(ctypes.c_void_p)  # it follows the data
        (ctypes.c_int32 * 2).from_address(device)[:] = [_DLPACK_CUDA, self.stream.gpu.ordinal]
        return capsule

    @property
    def _rows(self) -> Rows:
        return Rows(self.address, self.strides[0])

    def _extent(self, samples: Array) -> tuple[int, int]:
        if (samples.shape, samples.strides[1], samples.dtype) != (self.shape, self.strides[1], self.dtype):
            raise ValueError("the two planes are not alike")
        return self.shape[1] * self.strides[1], self.shape[0]


def _rows_of(samples: Array) -> Rows:
    return Rows(samples.ctypes.data, samples.strides[0])
