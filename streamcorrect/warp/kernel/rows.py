"""Compiles the kernel for this processor, and calls it on arrays."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.warp.kernel import jit
from streamcorrect.warp.kernel.instructions import instructions_of
from streamcorrect.warp.kernel.windows import DEEPEST
from streamcorrect.warp.kernel.writer import ARGUMENT_COUNT, SCRATCH_LINES, WIDEST_GROUP, kernel_text

PROCESSOR = jit.host()


def warp_rows(
    planes: Sequence[tuple[Array, Array, int]], mesh: Array, node_x: Array, node_y: Array, peak: int
) -> Callable[[int, int], None]:
    """Return a function that fills a range of the targets' rows. Any thread may call it.

    Each of the `planes` is a source, a target and the code of black, and all have the same shapes and strides.
    `mesh` (rows, cols, 2) holds positions in a source. `node_x` and `node_y` give each column and row of a target as
    a fractional index into the mesh, in even steps. All three are contiguous float32.
    """
    source, target, _ = planes[0]
    kernel, width = _kernel(8 * source.itemsize, peak > DEEPEST, PROCESSOR), target.shape[1]
    layouts = (source.strides[0], *source.shape[::-1], target.strides[0], width)
    steps = np.array([(nodes[-1] - nodes[0]) / max(len(nodes) - 1, 1) for nodes in (node_x, node_y)], np.float32)
    bounds = np.concatenate([[0], np.searchsorted(node_x, np.arange(1, mesh.shape[1] - 1)), [width]]).astype(np.int64)
    bounds[bounds == width] += WIDEST_GROUP  # so that a row's last group is filled completely
    padded_x = np.concatenate([node_x, np.full(2 * WIDEST_GROUP, node_x[-1])])

    def fill(first_row: int, end_row: int) -> None:
        scratch = np.zeros((SCRATCH_LINES + 1, -(-len(padded_x) // 16) * 16), np.float32)  # in whole cache lines
        table = np.array([[_as_long(value) for value in plane] for plane in planes], np.int64)
        given = (table, len(planes), *layouts, peak, first_row, end_row, scratch, scratch.strides[0])
        kernel(*map(_as_long, (*given, mesh, *mesh.shape[:2], padded_x, node_y, steps, bounds)))

    return fill


@cache
def _kernel(bits: int, is_deep: bool, processor: jit.Processor) -> Callable[..., None]:
    text = kernel_text(bits, None if is_deep else instructions_of(processor))
    return jit.compiled(text, ARGUMENT_COUNT, processor)


def _as_long(value: Array | int) -> int:
    return value.ctypes.data if isinstance(value, np.ndarray) else value
