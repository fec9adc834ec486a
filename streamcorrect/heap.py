"""Manages memory that is no longer used. glibc keeps freed frames, whereas other allocators return them to the
system."""

import ctypes
import gc
import platform
from functools import cache

_M_ARENA_MAX = -8  # in malloc.h


def share_one_heap() -> None:
    """Make all threads use one heap. With a heap each, no thread could reuse the frames that another frees."""
    if glibc := _glibc():
        glibc.mallopt(_M_ARENA_MAX, 1)


def give_back_freed() -> None:
    """Return freed memory to the system. Call this between stages, since one stage's holes seldom fit the next."""
    if glibc := _glibc():
        glibc.malloc_trim(0)


@cache
def collect_once() -> None:
    """Collect garbage once, after the first frame. Its imports and compiling would otherwise soon set off a full
    collection, which would delay a later frame."""
    gc.collect()


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
