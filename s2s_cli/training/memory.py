"""Keeps the allocator fast, and the process small."""

import ctypes
import os
import platform

GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def tune_memory() -> None:
    # torch and oneDNN each keep the kernels of the last 1,024 shapes. Batches seldom repeat one, and it costs 900 MB.
    os.environ.setdefault("LRU_CACHE_CAPACITY", "16")
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
    if GLIBC:  # which returns each large block to the kernel, so that every step pays to fault its pages in again
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8
        for option, value in {trim_threshold: 1 << 30, mmap_threshold: 1 << 25, arena_max: 1}.items():
            GLIBC.mallopt(option, value)


def release_memory() -> None:
    """Give back what is kept for the next step. Validating and saving need other blocks, which would come on top."""
    if GLIBC:
        GLIBC.malloc_trim(0)
