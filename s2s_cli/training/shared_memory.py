"""Passes tensors between the ranks of one CPU. Through gloo that would take a fifth of a small model's step."""

import mmap
import os
from collections.abc import Iterator, Sequence
from functools import cached_property

import torch
from torch import Tensor

from s2s_cli.errors import UserError
from s2s_cli.training.helpers import LOST, Channels

ROW_BYTES = 1 << 21  # that a rank passes at a time; few enough to stay in the processor's cache


class SharedMemory:
    """The operations of `Ranks`, through a row of memory for each rank."""

    def __init__(self, channels: Channels, rank: int, size: int) -> None:
        self._channels, self._rank, self._size = channels, rank, size

    def add_up(self, vector: Tensor) -> None:
        for part, rows in self._gathered(vector, len(vector)):
            total = vector[part]
            torch.add(rows[0, : len(total)], rows[1, : len(total)], out=total)
            for row in rows[2:]:
                total += row[: len(total)]

    def exchange(self, vectors: Sequence[Tensor]) -> None:
        for part, rows in self._gathered(vectors[self._rank], max(map(len, vectors))):
            for vector, row in zip(vectors, rows, strict=True):
                vector[part] = row[: len(vector[part])]

    def _gathered(self, own: Tensor, longest: int) -> Iterator[tuple[slice, Tensor]]:
        """Each part of the ranks' vectors in turn, with the rows that start with it."""
        rows = self._rows.view(own.dtype)
        for start in range(0, longest, rows.shape[1]):
            part = slice(start, start + rows.shape[1])
            rows[self._rank, : len(own[part])] = own[part]
            self._wait_for_all()
            yield part, rows
            self._wait_for_all()

    @cached_property
    def _rows(self) -> Tensor:
        try:
            os.posix_fallocate(self._channels.memory, 0, self._size * ROW_BYTES)
        except OSError as error:  # a full disk would otherwise be a bus error
            raise UserError(f"Cannot share memory between processes: {error.strerror}. Pass --devices 1.") from error
        return torch.frombuffer(mmap.mmap(self._channels.memory, 0), dtype=torch.uint8).view(self._size, -1)

    def _wait_for_all(self) -> None:
        """The others report to the leader, which lets them go on once it has heard from all."""
        try:
            for act in (_hear, _tell) if self._rank == 0 else (_tell, _hear):
                for socket in self._channels.sockets:
                    act(socket)
        except ConnectionError as error:
            raise UserError(LOST) from error


def _tell(socket: int) -> None:
    os.write(socket, b".")


def _hear(socket: int) -> None:
    if not os.read(socket, 1):
        raise ConnectionResetError
