"""Shares a training step between two threads.

A step is thousands of small operations. Spreading each one over the cores makes them wait for each other and
pass their caches back and forth, so each thread takes half the batch and half the cores instead.
"""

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
