"""The processes that share a training. All run the same loop on parts of each batch; the first alone writes.

They serve a CPU too: a step is thousands of small operations, which gain little from being spread over threads.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
from torch import Tensor

from s2s_cli.errors import UserError
from s2s_cli.training.helpers import LOST
from s2s_cli.training.shared_memory import SharedMemory

# Processes that we start see at once when another ends, and may be suspended for any time.
LOCAL_PATIENCE, TORCHRUN_PATIENCE = timedelta(days=20), timedelta(hours=2)
TORCHRUN_VARIABLES = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1
    memory: SharedMemory | None = None  # if all are on one CPU

    @classmethod
    def of_torchrun(cls) -> Ranks:
        rank, size, local_rank, local_size = (int(os.environ[name]) for name in TORCHRUN_VARIABLES)
        return cls(rank, size, local_rank, local_size)

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def sum(self, numbers: Sequence[float]) -> list[float]:
        """Each number summed over the ranks. It goes through the CPU, so no GPU is waited for."""
        totals = torch.tensor(numbers, dtype=torch.float64)
        if self.size > 1:
            self.add_up(totals, totals.dtype).wait()
        return totals.tolist()

    def gather[T](self, value: T) -> list[T]:
        """Each rank's value."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values

    def add_up(self, vector: Tensor, dtype: torch.dtype) -> torch.futures.Future[Tensor]:
        """Replace the vector by its sum over the ranks. If it has to travel, it does so in `dtype`."""
        if not self.memory:
            summed = dist.all_reduce(vector.to(dtype), async_op=True).get_future()
            return summed.then(lambda done: vector.copy_(done.value()[0]))  # type: ignore[no-any-return]
        self.memory.add_up(vector)
        done = torch.futures.Future[Tensor]()
        done.set_result(vector)
        return done

    def exchange(self, vectors: Sequence[Tensor]) -> None:
        """Fill the n-th vector with the n-th rank's."""
        if self.memory:
            self.memory.exchange(vectors)
        elif self.size > 1:
            for work in [dist.broadcast(vector, rank, async_op=True) for rank, vector in enumerate(vectors)]:
                work.wait()

    @contextmanager
    def joined(self, device: torch.device, meeting: Path | None = None) -> Iterator[None]:
        """Meet the others through a file, or through torchrun."""
        if self.size == 1:
            yield
            return
        if meeting:  # so that no port is open to other machines
            os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
            os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
        if device.type == "cuda":
            torch.cuda.set_device(device)
        dist.init_process_group(
            "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo",
            meeting.as_uri() if meeting else "env://",
            LOCAL_PATIENCE if meeting else TORCHRUN_PATIENCE,
            self.size,
            self.rank,
        )
        try:
            yield
        except RuntimeError as error:
            if isinstance(error, dist.DistError) or "gloo" in str(error):  # gloo's errors have no class of their own
                raise UserError(LOST) from error
            raise
        finally:
            dist.destroy_process_group()
