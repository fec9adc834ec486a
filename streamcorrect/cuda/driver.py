"""Loads NVIDIA's driver, and starts a card in its primary context, which FFmpeg and PyTorch can share."""

import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from functools import cache
from typing import Any

from streamcorrect.errors import StreamcorrectError

_LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_PARAMETERS = {  # as in cuda.h
    "cuInit": (c_uint,),
    "cuDriverGetVersion": (c_void_p,),
    "cuGetErrorString": (c_int, c_void_p),
    "cuDeviceGet": (c_void_p, c_int),
    "cuDeviceGetName": (c_void_p, c_int, c_int),
    "cuDevicePrimaryCtxGetState": (c_int, c_void_p, c_void_p),
    "cuDevicePrimaryCtxSetFlags_v2": (c_int, c_uint),
    "cuDevicePrimaryCtxRetain": (c_void_p, c_int),
    "cuCtxPushCurrent_v2": (c_void_p,),
    "cuCtxPopCurrent_v2": (c_void_p,),
    "cuPointerGetAttribute": (c_void_p, c_int, c_uint64),
    "cuMemAlloc_v2": (c_void_p, c_size_t),
    "cuMemFree_v2": (c_uint64,),
    "cuMemcpy2DAsync_v2": (c_void_p, c_void_p),
    "cuStreamSynchronize": (c_void_p,),
    "cuModuleLoadData": (c_void_p, c_char_p),
    "cuModuleGetFunction": (c_void_p, c_void_p, c_char_p),
    "cuLaunchKernel": (c_void_p, *[c_uint] * 7, c_void_p, c_void_p, c_void_p),
}
# These return at once, and are most of the calls. Letting go of Python's lock for them would only make threads queue.
_INSTANT = ("cuCtxPushCurrent_v2", "cuCtxPopCurrent_v2")
_BLOCKING_SYNC = 4  # CU_CTX_SCHED_BLOCKING_SYNC: a thread that waits for the card sleeps
_CONTEXT_OF_POINTER = 1  # CU_POINTER_ATTRIBUTE_CONTEXT

_starting = threading.Lock()
_started: dict[int, "Gpu"] = {}
_starters: set[int] = set()  # the process that called the driver first; a forked child inherits it


class CudaError(StreamcorrectError):
    """The driver is missing, or one of its calls failed."""


class Gpu:
    """A card that has been started. It stays so until the process ends. Get it from `gpu`."""

    def __init__(self, ordinal: int) -> None:
        call("cuInit", 0)
        self.ordinal = ordinal
        self._device = result_of("cuDeviceGet", c_int, ordinal)
        call("cuDeviceGetName", name := ctypes.create_string_buffer(256), len(name), self._device)
        self.name = name.value.decode(errors="replace")
        _, is_active = self._state()
        if not is_active:
            call("cuDevicePrimaryCtxSetFlags_v2", self._device, _BLOCKING_SYNC)
        self._context = result_of("cuDevicePrimaryCtxRetain", c_void_p, self._device)

    @property
    def has_ffmpegs_flags(self) -> bool:
        """FFmpeg refuses a primary context with any other flags, such as one that PyTorch started."""
        flags, _ = self._state()
        return flags == _BLOCKING_SYNC

    @contextmanager
    def current(self) -> Iterator[None]:
        """Make the context current on this thread for a block, and then put back whichever was."""
        call("cuCtxPushCurrent_v2", self._context)
        try:
            yield
        finally:
            _functions()["cuCtxPopCurrent_v2"](byref(c_void_p()))  # an error here would hide the block's own

    def holds(self, address: int) -> bool:
        """Whether this device memory was allocated in our context."""
        with self.current():
            return result_of("cuPointerGetAttribute", c_void_p, _CONTEXT_OF_POINTER, address) == self._context

    def _state(self) -> tuple[int, bool]:
        call("cuDevicePrimaryCtxGetState", self._device, byref(flags := c_uint()), byref(active := c_int()))
        return flags.value, bool(active.value)


def gpu(ordinal: int = 0) -> Gpu:
    """Return a card, starting it if need be. Its number is the one that FFmpeg and PyTorch use."""
    if is_lost_to_fork():
        raise CudaError("CUDA cannot be used in a process that was forked after it had started")
    _functions()  # with no driver there is nothing to lose
    _starters.add(os.getpid())
    with _starting:
        if ordinal not in _started:
            _started[ordinal] = Gpu(ordinal)
        return _started[ordinal]


def is_lost_to_fork() -> bool:
    """Whether this process was forked from one in which we had begun to start a card."""
    return bool(_starters - {os.getpid()})


def cuda_version() -> int | None:
    """Return the newest CUDA that the driver supports, or None with no driver. This starts no card.

    Driver 570 gives 12080, for CUDA 12.8.
    """
    try:
        return result_of("cuDriverGetVersion", c_int)
    except CudaError:
        return None


def call(name: str, *arguments: object) -> None:
    functions = _functions()
    if status := functions[name](*arguments):
        functions["cuGetErrorString"](status, byref(text := c_char_p()))
        raise CudaError(f"{name}: {text.value.decode(errors='replace') if text.value else f'error {status}'}")


def result_of(name: str, kind: type[Any], *arguments: object) -> int:
    """Call a function whose first parameter points to its result."""
    call(name, byref(result := kind()), *arguments)
    return result.value or 0


@cache
def _functions() -> dict[str, Any]:
    try:
        library = ctypes.CDLL(_LIBRARY)
        return {name: _prototype(name)((name, library)) for name in _PARAMETERS}
    except OSError as error:
        raise CudaError("NVIDIA's driver is not installed") from error
    except AttributeError as error:
        raise CudaError("NVIDIA's driver is older than CUDA 11") from error


def _prototype(name: str) -> Any:
    return (ctypes.PYFUNCTYPE if name in _INSTANT else ctypes.CFUNCTYPE)(c_int, *_PARAMETERS[name])
