"""Keeps the C allocator fast, and the process small. It does something only with glibc."""

import ctypes
import platform

GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
TRIM_THRESHOLD, MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> bool:
    """glibc returns each large block to the kernel, so that every step would pay to fault its pages in again."""
    return bool(GLIBC and GLIBC.mallopt(TRIM_THRESHOLD, 1 << 30) and GLIBC.mallopt(MMAP_THRESHOLD, 1 << 25))


def release_memory() -> None:
    """Give back what is kept, before work that needs other blocks, which would come on top."""
    if GLIBC:
        GLIBC.malloc_trim(0)
