"""Kernels that fill a plane, with a thread for each of its samples."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from streamcorrect import jit
from streamcorrect.cuda.array import DeviceArray
from streamcorrect.cuda.driver import Gpu
from streamcorrect.cuda.stream import loaded_function
from streamcorrect.jit import FLOAT, INT, LONG, Value, when

_THREADS = (32, 8, 1)  # of a block


class Strided(NamedTuple):
    """The arguments that describe a plane."""

    address: Value
    stride: Value  # bytes to the next row
    pitch: Value  # and to the next column
    width: Value
    height: Value

    def at(self, column: Value, row: Value) -> Value:
        return self.address + row * self.stride + column * self.pitch


Sample = Callable[..., Value]  # given a type of sample, the source, a column, a row and any further arguments


def kernel_text(sample: Sample, dtype: np.dtype[Any], further: int) -> str:
    """Return the LLVM IR of a kernel that takes a source, a target and `further` arguments."""
    kind, count = FLOAT if dtype == np.float32 else ir.IntType(8 * dtype.itemsize), len(Strided._fields)

    def write(*values: Value) -> None:
        source, target = Strided(*values[:count]), Strided(*values[count : 2 * count])
        column, row = (_thread_index(source.address.builder, axis) for axis in "xy")
        with when((column < target.width) & (row < target.height)):
            value = sample(kind, source, column, row, *values[2 * count :])
            target.at(column, row).store(value if kind == FLOAT else value.to(kind))

    return jit.written(write, 2 * count + further, for_gpu=True)


def fill(sample: Sample, source: DeviceArray, target: DeviceArray, further: Sequence[int] = ()) -> None:
    """Start the kernel that makes each of the target's samples. It is compiled at its first use."""
    function, (rows, cols) = _function(target.stream.gpu, sample, source.dtype, len(further)), target.shape
    blocks = (-(-cols // _THREADS[0]), -(-rows // _THREADS[1]), 1)
    target.stream.launch(function, blocks, _THREADS, (*source.arguments, *target.arguments, *further))


@cache
def _function(card: Gpu, sample: Sample, dtype: np.dtype[Any], further: int) -> int:
    return loaded_function(card, jit.ptx(kernel_text(sample, dtype, further)), "kernel")


def _thread_index(builder: ir.IRBuilder, axis: str) -> Value:
    def register(name: str) -> Value:
        read = ir.Function(builder.module, ir.FunctionType(INT, []), f"llvm.nvvm.read.ptx.sreg.{name}.{axis}")
        return Value(builder, builder.call(read, []))

    return (register("ctaid") * register("ntid") + register("tid")).to(LONG)
