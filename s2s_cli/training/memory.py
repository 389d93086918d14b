"""Keeps training's memory fast to get, and small."""

import os

from s2s_cli.allocator import keep_freed_memory


def tune_memory() -> None:
    # torch and oneDNN each keep the kernels of the last 1,024 shapes. That costs 900 MB and gains nothing.
    os.environ.setdefault("LRU_CACHE_CAPACITY", "16")
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
    keep_freed_memory()
