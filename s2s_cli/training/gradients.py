"""The gradient of an update, summed over its batches and over the ranks."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from s2s_cli.config.schema import TrainingConfig
from s2s_cli.errors import UserError
from s2s_cli.models.base import Model
from s2s_cli.models.dropout import seed_dropout
from s2s_cli.models.hardware import Hardware
from s2s_cli.training.batches import Epoch, Ids
from s2s_cli.training.loss import TrainingLoss
from s2s_cli.training.ranks import Ranks

log = logging.getLogger(__name__)

OUT_OF_MEMORY = "The GPU is out of memory. Lower training.batch_tokens or model.hidden_size, and pass --restart."


class Gradients:
    def __init__(self, model: Model, config: TrainingConfig, hardware: Hardware, ranks: Ranks, counts: Ids) -> None:
        self._config, self._ranks = config, ranks
        self._loss: nn.Module = TrainingLoss(model, config, hardware, counts)
        if ranks.size > 1:
            self._loss = DistributedDataParallel(self._loss, gradient_as_bucket_view=True)
            self._loss.register_comm_hook(None, lambda _, bucket: ranks.add_up(bucket.buffer(), hardware.dtype))

    def compute(self, epoch: Epoch, batches: Sequence[Ids], step: int) -> Tensor:
        """Leave the gradient in the parameters, and return this rank's summed loss."""
        rank, size = self._ranks.rank, self._ranks.size
        divisor = sum(map(epoch.tokens if self._config.loss_per == "token" else len, batches))
        shards = [np.array_split(rows, size)[rank] for rows in batches]
        # DistributedDataParallel needs a pass from each rank, even if there are too few rows.
        scale = 1 / divisor if any(map(len, shards)) else 0.0
        shards = [rows for rows in shards if len(rows)] or [batches[0][:1]]
        while True:
            try:
                return self._passes(epoch, shards, scale, step) * bool(scale)
            except torch.OutOfMemoryError:
                if max(map(len, shards)) == 1:
                    raise UserError(OUT_OF_MEMORY) from None
            log.info(f"Step {step + 1:,} is out of memory, and is done again in smaller parts.")
            self._loss.zero_grad()
            shards = [half for rows in shards for half in np.array_split(rows, 2) if len(half)]

    def _passes(self, epoch: Epoch, shards: Sequence[Ids], scale: float, step: int) -> Tensor:
        losses = []
        for number, rows in enumerate(shards):
            # Seeded anew each time, so there is no generator state to save.
            seed = self._config.seed, step, number * self._ranks.size + self._ranks.rank
            seed_dropout(" ".join(map(str, seed)))
            shared = isinstance(self._loss, DistributedDataParallel)
            last = number + 1 == len(shards)
            with self._loss.no_sync() if shared and not last else nullcontext():  # type: ignore[operator]
                loss = self._loss(epoch.batch(rows), seed)
                try:
                    (loss * scale).backward()
                except torch.OutOfMemoryError:
                    if shared and last:  # the other ranks may have a part of this gradient already
                        raise UserError(OUT_OF_MEMORY) from None
                    raise
            losses.append(loss.detach())
        return torch.stack(losses).sum()
