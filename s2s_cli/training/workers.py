"""Shares a training step between two threads.

A step is thousands of small operations. Spreading each one over the cores makes them wait for each other and
pass their caches back and forth, so each thread takes half the batch and half the cores instead.
"""

import ctypes
import os
import platform
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

from s2s_cli.models.hardware import Hardware

Job = TypeVar("Job")
Result = TypeVar("Result")


class Workers:
    def __init__(self, hardware: Hardware) -> None:
        self.count, self._threads = hardware.workers, hardware.threads
        self._pool: ThreadPoolExecutor | None = None
        _tune_memory()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Outside this context the calling thread has its own settings back, and does all jobs itself."""
        self._tune_thread()
        try:
            with ThreadPoolExecutor(self.count, initializer=self._tune_thread) as pool:
                self._pool = pool if self.count > 1 else None
                yield
        finally:
            self._pool = None
            torch.set_num_threads(self._threads)
            torch.set_flush_denormal(False)

    def map(self, function: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
        return list(self._pool.map(function, jobs) if self._pool else map(function, jobs))

    def _tune_thread(self) -> None:
        torch.set_num_threads(max(1, self._threads // self.count))
        torch.set_flush_denormal(True)  # tiny probabilities and gradients otherwise take the processor's slow path


def _tune_memory() -> None:
    # torch and oneDNN each keep the kernels of the last 1,024 shapes. Batches seldom repeat one, and it costs 900 MB.
    os.environ.setdefault("LRU_CACHE_CAPACITY", "16")
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
    # glibc returns each large block to the kernel, and every step then pays to fault its pages in again.
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8
        for option, value in {trim_threshold: 1 << 30, mmap_threshold: 1 << 25, arena_max: 1}.items():
            ctypes.CDLL(None).mallopt(option, value)
