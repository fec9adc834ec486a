"""Resamples every plane of a picture through a mesh, in one bicubic pass on the CPU."""

import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.media.picture import Picture, Plane
from streamcorrect.threads import cores
from streamcorrect.warp import remap
from streamcorrect.warp.groups import Group, groups

log = logging.getLogger(__name__)

WarpRows = Callable[[Group], Callable[[int, int], None]]

_PIXELS_A_THREAD = 400_000
_compiling = threading.Lock()


def resample(source: Picture, target: Picture, mesh: Array, threads: int | None = None) -> None:
    """Fill `target`, which has the planes and depth of `source`, packed in any way. Pixels that the mesh puts outside
    the source are black."""
    threads = min(threads or cores(), 1 + target.size[0] * target.size[1] // _PIXELS_A_THREAD)
    warp_rows = _kernel_for(source)
    fillers = [(warp_rows(group), len(group.node_y)) for group in groups(source, target, mesh)]

    def fill(shares: tuple[float, float]) -> None:
        for fill_rows, rows in fillers:
            fill_rows(round(shares[0] * rows), round(shares[1] * rows))

    first, *others = pairwise(np.linspace(0, 1, threads + 1).tolist())
    pending = [_pool(os.getpid()).submit(fill, shares) for shares in others]
    fill(first)
    for job in pending:
        job.result()


def compile_for(picture: Picture) -> None:
    _kernel_for(picture)


def kernel_name() -> str:
    if _kernel("uint8", 255) is remap.warp_rows:
        return "OpenCV's remap, since llvmlite is missing or cannot compile"
    from streamcorrect.warp.kernel.instructions import instructions_of
    from streamcorrect.warp.kernel.rows import PROCESSOR

    cpu = instructions_of(PROCESSOR)
    return f"LLVM, {cpu.name if cpu else 'portable vectors'}"


def _kernel_for(picture: Picture) -> WarpRows:
    """Return the kernel, waiting for any other thread that is compiling it."""
    with _compiling:
        return _kernel(picture.planes[0].samples.dtype.name, picture.peak)


@cache
def _kernel(kind: str, peak: int) -> WarpRows:
    """Return our kernel for this type of sample if it compiles here, and otherwise OpenCV's."""
    try:
        from llvmlite.binding import check_jit_execution

        from streamcorrect.warp.kernel.rows import warp_rows

        check_jit_execution()  # where executable memory is forbidden, LLVM would abort the process
        picture = Picture((Plane(np.zeros((2, 2), kind), 0),), peak, np.ones((3, 2)))
        warp_rows(*groups(picture, picture, np.zeros((2, 2, 2))))
    except MemoryError:
        raise
    except Exception:  # no wheel, a library that does not load, or an API that has changed
        log.debug("The kernel does not compile", exc_info=True)
        return remap.warp_rows
    return warp_rows


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Return this process's own pool, since a forked child inherits its parent's pool without the threads."""
    return ThreadPoolExecutor(cores(), "resample")
