"""Memory that is no longer used. glibc keeps freed frames, where other systems give them back."""

import ctypes
import gc
import platform
from functools import cache

_M_ARENA_MAX = -8  # in malloc.h


def share_one_heap() -> None:
    """With a heap for each thread, the frames that one frees serve no other."""
    if glibc := _glibc():
        glibc.mallopt(_M_ARENA_MAX, 1)


def give_back_freed() -> None:
    """Between stages, since the holes that one leaves seldom fit the next."""
    if glibc := _glibc():
        glibc.malloc_trim(0)


@cache
def collect_once() -> None:
    """After a first frame's imports and compiling, Python would soon search all objects, and hold up a later frame."""
    gc.collect()


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
