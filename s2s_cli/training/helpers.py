"""Starts the other ranks on this machine. They import torch while the leader does, and end when it does."""

import os
import pickle
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from s2s_cli.config.schema import TrainingConfig
from s2s_cli.errors import UserError

LOST = "Another process of this training has ended. What was saved is intact, and the same command resumes."


def local_ranks(config: TrainingConfig, on_cpu: bool, threads: int) -> int:
    return config.devices or (2 if sys.platform == "linux" and on_cpu and threads % 2 == 0 else 1)


def start_module(name: str, *arguments: Path, **options: Any) -> subprocess.Popen[bytes]:
    """Python on a module of ours, importing what we do. In a session of its own, Ctrl-C reaches it only through us."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-P", "-m", name, *map(str, arguments)]
    return subprocess.Popen(command, env=environment, start_new_session=True, **options)


class Channels(NamedTuple):
    """What a rank has open to the others of its machine, as file descriptors."""

    memory: int  # a nameless file, which all map
    sockets: list[int]  # from the leader to each helper, or from a helper to the leader


class Helpers(ExitStack):
    def __init__(self, count: int) -> None:
        super().__init__()
        self._processes: list[subprocess.Popen[bytes]] = []
        self.channels: list[Channels] = []  # of each rank; none but under Linux
        if sys.platform == "linux":
            # Not os.memfd_create, which portable builds of Python lack.
            memory = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            self.channels.append(Channels(memory.fileno(), []))
        self.callback(self.resize, 0)
        self.resize(count)

    def resize(self, count: int) -> None:
        while len(self._processes) < count:
            self._add()
        while len(self._processes) > count:
            with suppress(BrokenPipeError), self._processes.pop() as process:
                process.kill()

    def _add(self) -> None:
        ours, theirs = map(self.enter_context, socket.socketpair())
        with theirs:
            inherited = []
            if self.channels:
                memory, sockets = self.channels[0]
                sockets.append(ours.fileno())
                self.channels.append(Channels(memory, [theirs.fileno()]))
                inherited = [memory, theirs.fileno()]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self._processes.append(start_module("s2s_cli.training.follower", pass_fds=inherited, **pipes))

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
