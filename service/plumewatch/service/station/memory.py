"""Keeps glibc from holding on to freed memory. With another C library, these do nothing."""

import ctypes
import os

_LIBC = ctypes.CDLL(None)
_M_ARENA_MAX = -8


def share_heaps() -> None:
    """By default there are 8 heaps for each core, and readers that come and go leave each at the most it ever held."""
    if option := getattr(_LIBC, "mallopt", None):
        option(_M_ARENA_MAX, max(1, (os.cpu_count() or 1) // 2))


def give_back_memory() -> None:
    if trim := getattr(_LIBC, "malloc_trim", None):
        trim(0)
