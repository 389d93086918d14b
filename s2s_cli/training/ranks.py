"""The processes that share a training. All run the same loop on parts of each batch; the first alone writes.

Even on one CPU two processes beat two threads, which hand Python's lock back and forth at every small operation.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import IO, Any, TypeVar, cast

import torch
import torch.distributed as dist
from torch import Tensor

from s2s_cli.errors import UserError

T = TypeVar("T")

# Processes that we start see at once when another ends, and may be suspended for any time.
LOCAL_PATIENCE, TORCHRUN_PATIENCE = timedelta(days=20), timedelta(hours=2)
LOST = "Another process of this training has ended. What was saved is intact, and the same command resumes."


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1

    @classmethod
    def of_torchrun(cls) -> "Ranks":
        return cls(*(int(os.environ[name]) for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")))

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def sum(self, numbers: Sequence[float]) -> list[float]:
        """Each number summed over the ranks. It goes through the CPU, so no GPU is waited for."""
        totals = torch.tensor(numbers, dtype=torch.float64)
        if self.size > 1:
            dist.all_reduce(totals)
        return totals.tolist()

    def gather(self, value: T) -> list[T]:
        """Each rank's value."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values

    def exchange(self, tensors: Sequence[Tensor]) -> None:
        """Fill the n-th tensor with the n-th rank's."""
        if self.size > 1:
            for work in [dist.broadcast(tensor, rank, async_op=True) for rank, tensor in enumerate(tensors)]:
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


class Helpers:
    """The other ranks on this machine. They import torch while the leader gets ready, and end when it does."""

    def __init__(self, size: int) -> None:
        self._size, self._stack = size, ExitStack()

    def __enter__(self) -> "Helpers":
        command = [sys.executable, "-P", "-m", "s2s_cli.training.helper"]
        options: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        options["env"] = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}  # so that they import what we do
        # In a session of their own, Ctrl-C reaches them only through the leader.
        self._processes = [subprocess.Popen(command, start_new_session=True, **options) for _ in range(1, self._size)]
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.kill()
            with suppress(BrokenPipeError), process:
                pass
        self._stack.close()

    def start(self, job: object) -> Path | None:
        """Hand out the job and wait until all have taken it. Returns the file to meet through."""
        if not self._processes:
            return None
        meeting = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="s2s-")), "meeting")
        with suppress(BrokenPipeError):
            for rank, process in enumerate(self._processes, 1):
                pickle.dump((job, Ranks(rank, self._size, rank, self._size), meeting), cast(IO[bytes], process.stdin))
                cast(IO[bytes], process.stdin).flush()
        if not all(cast(IO[bytes], process.stdout).readline() for process in self._processes):
            raise UserError(f"{LOST} With --devices 1 it needs no other.")
        return meeting
