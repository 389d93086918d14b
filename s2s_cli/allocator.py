"""Keeps memory management fast, and the process small. Of the C allocators, it knows only glibc's."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
TRIM_THRESHOLD, MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> bool:
    """glibc returns each large block to the kernel, so that every step would pay to fault its pages in again."""
    return bool(GLIBC and GLIBC.mallopt(TRIM_THRESHOLD, 1 << 30) and GLIBC.mallopt(MMAP_THRESHOLD, 1 << 25))


def return_freed_memory() -> None:
    """The opposite, for work in threads: what their heaps keep at their ends, `release_memory` does not reach."""
    if GLIBC:
        GLIBC.mallopt(TRIM_THRESHOLD, 1 << 20)


def release_memory() -> None:
    """Give back what is kept, before work that needs other blocks, which would come on top."""
    if GLIBC:
        GLIBC.malloc_trim(0)


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes millions of lasting objects, as importing torch does. Each collection would visit all."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
