"""Starts the other ranks on this machine. They import torch while the leader does, and end when it does."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any, cast

from s2s_cli.config.schema import TrainingConfig
from s2s_cli.errors import UserError

LOST = "Another process of this training has ended. What was saved is intact, and the same command resumes."


def local_ranks(config: TrainingConfig, on_cpu: bool, threads: int) -> int:
    return config.devices or (2 if sys.platform == "linux" and on_cpu and threads % 2 == 0 else 1)


class Helpers(ExitStack):
    def __init__(self, count: int) -> None:
        super().__init__()
        self._processes: list[subprocess.Popen[bytes]] = []
        self.callback(self.resize, 0)
        self.resize(count)

    def resize(self, count: int) -> None:
        command = [sys.executable, "-P", "-m", "s2s_cli.training.follower"]
        options: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        options["env"] = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}  # so that they import what we do
        while len(self._processes) < count:
            # In a session of their own, Ctrl-C reaches them only through the leader.
            self._processes.append(subprocess.Popen(command, start_new_session=True, **options))
        while len(self._processes) > count:
            with suppress(BrokenPipeError), self._processes.pop() as process:
                process.kill()

    def start(self, job: object, ranks: Sequence[object]) -> Path | None:
        """Give each the job and its rank, and wait until all have taken them. Returns the file to meet through."""
        if not self._processes:
            return None
        meeting = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="s2s-")), "meeting")
        with suppress(BrokenPipeError):
            for process, rank in zip(self._processes, ranks, strict=True):
                pickle.dump((job, rank, meeting), cast(IO[bytes], process.stdin))
                cast(IO[bytes], process.stdin).flush()
        if not all(cast(IO[bytes], process.stdout).readline() for process in self._processes):
            raise UserError(f"{LOST} With --devices 1 it needs no other.")
        return meeting
