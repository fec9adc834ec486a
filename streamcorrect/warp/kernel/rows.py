"""Compiles the kernel for this processor, and calls it on arrays."""

import threading
from collections.abc import Callable
from functools import cache

import numpy as np

from streamcorrect import jit
from streamcorrect.arrays import Array
from streamcorrect.warp.groups import Group
from streamcorrect.warp.kernel.instructions import instructions_of
from streamcorrect.warp.kernel.windows import DEEPEST
from streamcorrect.warp.kernel.writer import ARGUMENT_COUNT, SCRATCH_LINES, WIDEST_GROUP, kernel_text
from streamcorrect.warp.packing import Packing

PROCESSOR = jit.host()

_choosing = threading.Lock()  # so that frames that start side by side compile their kernel once


def warp_rows(group: Group) -> Callable[[int, int], None]:
    """Return a function that fills a range of the targets' rows. Any thread may call it."""
    planes, mesh, node_x, steps = group.planes, group.mesh, group.node_x, group.steps
    source, target, _ = planes[0]
    with _choosing:
        kernel, width = _kernel(group.source, group.target, group.peak > DEEPEST, PROCESSOR), target.shape[1]
    layouts = (source.strides[0], *source.shape[::-1], target.strides[0], width)
    bounds = np.concatenate([[0], np.searchsorted(node_x, np.arange(1, mesh.shape[1] - 1)), [width]]).astype(np.int64)
    bounds[bounds == width] += WIDEST_GROUP  # so that a row's last group is filled completely
    padded_x = np.concatenate([node_x, np.full(2 * WIDEST_GROUP, node_x[-1])])

    def fill(first_row: int, end_row: int) -> None:
        scratch = np.zeros((SCRATCH_LINES + 1, -(-len(padded_x) // 16) * 16), np.float32)  # in whole cache lines
        table = np.array([[_as_long(value) for value in plane] for plane in planes], np.int64)
        given = (table, len(planes), *layouts, group.peak, first_row, end_row, scratch, scratch.strides[0], bounds)
        kernel(*map(_as_long, (*given, mesh, *mesh.shape[:2], padded_x, group.node_y, steps)))

    return fill


@cache
def _kernel(source: Packing, target: Packing, is_deep: bool, processor: jit.Processor) -> Callable[..., None]:
    text = kernel_text(source, target, None if is_deep else instructions_of(processor))
    return jit.compiled(text, ARGUMENT_COUNT, processor)


def _as_long(value: Array | int) -> int:
    return value.ctypes.data if isinstance(value, np.ndarray) else value
