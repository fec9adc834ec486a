"""Memory, copies and kernels on a CUDA stream, which does its work in the order in which it was given."""

import threading
import weakref
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from ctypes import Structure, addressof, byref, c_int, c_int64, c_size_t, c_uint64, c_void_p
from functools import cache
from typing import NamedTuple

from streamcorrect.cuda.driver import CudaError, Gpu, call, gpu, result_of

_HOST, _DEVICE = 1, 2  # CUmemorytype
_MOST_IDLE = 1 << 30  # bytes that are kept for reuse


class Rows(NamedTuple):
    """Where rows of bytes begin, in either memory."""

    address: int
    stride: int


class Block:
    """Device memory, which goes back to its stream once nothing refers to this object."""

    def __init__(self, address: int) -> None:
        self.address = address


class _Place(Structure):
    _fields_ = (
        ("x", c_size_t),
        ("y", c_size_t),
        ("memory", c_int),
        ("host", c_void_p),
        ("device", c_uint64),
        ("array", c_void_p),
        ("pitch", c_size_t),
    )


class _Copy(Structure):  # CUDA_MEMCPY2D
    _fields_ = (("source", _Place), ("target", _Place), ("width", c_size_t), ("height", c_size_t))


class Stream:
    """Any thread may use it. Only `download` and `wait` wait for the card. Get it from `stream`."""

    def __init__(self, card: Gpu, handle: int) -> None:
        self.gpu, self._handle = card, handle
        self._idle: list[tuple[int, int]] = []  # each block's size and address, the longest idle first
        # The garbage collector may release a block on a thread that holds the lock, so it has a queue with none.
        self._released: deque[tuple[int, int]] = deque()
        self._lock = threading.Lock()

    def allocate(self, size: int) -> Block:
        """Blocks are reused, since freeing one stalls the card, and NVENC registers each address that it meets.

        Reuse needs no wait: whatever still reads the block is ahead of its next writer on this stream.
        """
        with self._lock:
            while self._released:
                self._idle.append(self._released.popleft())
            if reusable := next((idle for idle in reversed(self._idle) if idle[0] == size), None):
                self._idle.remove(reusable)
            block = Block(reusable[1] if reusable else self._new_address(size))
        weakref.finalize(block, self._released.append, (size, block.address))
        return block

    def upload(self, source: Rows, target: Rows, width: int, height: int) -> None:
        """Copy `height` rows of `width` bytes. Ordinary memory may be reused at once, but pinned memory only after a
        `wait`."""
        self._copy(_on_host(source), _on_device(target), width, height)

    def download(self, source: Rows, target: Rows, width: int, height: int) -> None:
        self._copy(_on_device(source), _on_host(target), width, height)
        self.wait()

    def launch(self, function: int, blocks: Sequence[int], threads: Sequence[int], arguments: Sequence[int]) -> None:
        """Start a kernel whose parameters are all 64-bit integers. `blocks` and `threads` are x, y and z."""
        values = (c_int64 * len(arguments))(*arguments)
        pointers = (c_void_p * len(arguments))(*range(addressof(values), addressof(values) + 8 * len(arguments), 8))
        with self.gpu.current():
            call("cuLaunchKernel", function, *blocks, *threads, 0, self._handle, pointers, None)

    def wait(self) -> None:
        """Wait for the work so far. This is also when a kernel's failure comes to light."""
        with self.gpu.current():
            call("cuStreamSynchronize", self._handle)

    def _copy(self, source: _Place, target: _Place, width: int, height: int) -> None:
        with self.gpu.current():
            call("cuMemcpy2DAsync_v2", byref(_Copy(source, target, width, height)), self._handle)

    def _new_address(self, size: int) -> int:
        with self.gpu.current():
            self._free_idle(keeping=_MOST_IDLE)
            with suppress(CudaError):
                return result_of("cuMemAlloc_v2", c_uint64, size)
            self._free_idle(keeping=0)
            return result_of("cuMemAlloc_v2", c_uint64, size)

    def _free_idle(self, keeping: int) -> None:
        while sum(size for size, _ in self._idle) > keeping:
            self.wait()
            call("cuMemFree_v2", self._idle.pop(0)[1])


def stream(ordinal: int = 0, handle: int = 0) -> Stream:
    """Return a card's stream. NVDEC fills its frames on the default one without waiting, and NVENC waits for no other,
    so work on video frames belongs there."""
    return _stream(gpu(ordinal), handle)


def loaded_function(card: Gpu, ptx: bytes, name: str) -> int:
    """Have the driver compile PTX for the card. It keeps the result in a cache of its own."""
    with card.current():
        return result_of("cuModuleGetFunction", c_void_p, result_of("cuModuleLoadData", c_void_p, ptx), name.encode())


_stream = cache(Stream)


def _on_host(rows: Rows) -> _Place:
    return _Place(memory=_HOST, host=rows.address, pitch=rows.stride)


def _on_device(rows: Rows) -> _Place:
    return _Place(memory=_DEVICE, device=rows.address, pitch=rows.stride)
