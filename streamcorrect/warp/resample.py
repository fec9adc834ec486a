"""Resamples every plane of a picture through a mesh, in one bicubic pass on the CPU."""

import logging
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from itertools import pairwise

import numpy as np

from streamcorrect.arrays import Array, Size
from streamcorrect.geometry.mesh import nodes_of
from streamcorrect.media.picture import Picture, Plane
from streamcorrect.threads import cores
from streamcorrect.warp import remap

log = logging.getLogger(__name__)

WarpRows = Callable[[Sequence[tuple[Array, Array, int]], Array, Array, Array, int], Callable[[int, int], None]]

_PIXELS_A_THREAD = 400_000
_compiling = threading.Lock()


def resample(source: Picture, target: Picture, mesh: Array, threads: int | None = None) -> None:
    """Fill `target`, which has the same planes as `source`. Pixels that the mesh puts outside the source are black."""
    threads = min(threads or cores(), 1 + target.size[0] * target.size[1] // _PIXELS_A_THREAD)
    fillers = [
        (_filler(pairs, mesh, target.size, source.peak), len(pairs[0][1].samples)) for pairs in _alike(source, target)
    ]

    def fill(shares: tuple[float, float]) -> None:
        for fill_rows, rows in fillers:
            fill_rows(round(shares[0] * rows), round(shares[1] * rows))

    first, *others = pairwise(np.linspace(0, 1, threads + 1).tolist())
    pending = [_pool(os.getpid()).submit(fill, shares) for shares in others]
    fill(first)
    for job in pending:
        job.result()


def _alike(source: Picture, target: Picture) -> list[list[tuple[Plane, Plane]]]:
    """Group pairs of source and target planes by their geometry, so that a group finds its sample positions once."""
    groups: dict[object, list[tuple[Plane, Plane]]] = {}
    for pair in zip(source.planes, target.planes, strict=True):
        geometry = tuple((plane.samples.shape, plane.samples.strides, plane.step, plane.offset) for plane in pair)
        groups.setdefault(geometry, []).append(pair)
    return list(groups.values())


def _filler(pairs: list[tuple[Plane, Plane]], mesh: Array, size: Size, peak: int) -> Callable[[int, int], None]:
    source, target = pairs[0]
    positions = np.empty(mesh.shape, np.float32)  # in the plane's own samples
    for axis in range(2):
        positions[..., axis] = (mesh[..., axis] - source.offset[axis]) * (1 / source.step[axis])
    indices = node_indices(nodes_of(target.samples), target.step, target.offset, nodes_of(mesh), size)
    planes = [(theirs.samples, ours.samples, theirs.black) for theirs, ours in pairs]
    return _kernel_once(source.samples.dtype.name, peak)(planes, positions, *indices, peak)


def compile_for(picture: Picture) -> None:
    _kernel_once(picture.planes[0].samples.dtype.name, picture.peak)


def kernel_name() -> str:
    if _kernel("uint8", 255) is remap.warp_rows:
        return "OpenCV's remap, since llvmlite is missing or cannot compile"
    from streamcorrect.warp.kernel.instructions import instructions_of
    from streamcorrect.warp.kernel.rows import PROCESSOR

    cpu = instructions_of(PROCESSOR)
    return f"LLVM, {cpu.name if cpu else 'portable vectors'}"


def _kernel_once(kind: str, peak: int) -> WarpRows:
    """Return the kernel, waiting for any other thread that is compiling it."""
    with _compiling:
        return _kernel(kind, peak)


@cache
def _kernel(kind: str, peak: int) -> WarpRows:
    """Return our kernel for this type of sample if it compiles here, and otherwise OpenCV's."""
    try:
        from llvmlite.binding import check_jit_execution

        from streamcorrect.warp.kernel.rows import warp_rows

        check_jit_execution()  # where executable memory is forbidden, LLVM would abort the process
        plane, nodes = np.zeros((2, 2), kind), np.arange(2, dtype=np.float32)
        warp_rows([(plane, plane.copy(), 0)], np.zeros((2, 2, 2), np.float32), nodes, nodes, peak)
    except MemoryError:
        raise
    except Exception:  # no wheel, a library that does not load, or an API that has changed
        log.debug("The kernel does not compile", exc_info=True)
        return remap.warp_rows
    return warp_rows


@lru_cache(maxsize=32)
def node_indices(
    samples: Size, step: Size, offset: tuple[float, float], nodes: Size, size: Size
) -> tuple[Array, Array]:
    """Return the fractional mesh index of each column and row of a plane of `samples`, in a picture of `size`."""
    node_x, node_y = (
        (np.arange(samples[axis]) * step[axis] + offset[axis]) * ((nodes[axis] - 1) / max(size[axis] - 1, 1))
        for axis in range(2)
    )
    return node_x.astype(np.float32), node_y.astype(np.float32)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Return this process's own pool, since a forked child inherits its parent's pool without the threads."""
    return ThreadPoolExecutor(cores(), "resample")
