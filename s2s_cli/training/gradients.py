"""The gradient of an update, summed over its batches and over the ranks."""

import logging
from collections.abc import Sequence
from functools import partial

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
from s2s_cli.training.replay import Replayed, on_device, with_common_shape

log = logging.getLogger(__name__)

OUT_OF_MEMORY = "The GPU is out of memory. Lower training.batch_tokens or model.hidden_size, and pass --restart."


class Gradients:
    def __init__(self, model: Model, config: TrainingConfig, hardware: Hardware, ranks: Ranks, counts: Ids) -> None:
        self._config, self._device, self._ranks = config, hardware.device, ranks
        loss = TrainingLoss(model, config, hardware, counts)
        self._loss: nn.Module = loss
        self._inputs = loss.inputs
        self._replayed = None
        if ranks.size > 1:
            self._loss = DistributedDataParallel(loss, gradient_as_bucket_view=True)
            self._loss.register_comm_hook(None, lambda _, bucket: ranks.add_up(bucket.buffer(), hardware.dtype))
        elif self._device.type == "cuda":
            self._replayed = Replayed(partial(_add_gradient, loss))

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
                if max(map(len, shards)) == 1 and not self._replayed:
                    raise UserError(OUT_OF_MEMORY) from None
            log.info(f"Step {step + 1:,} is out of memory, and is done again in smaller parts.")
            self._replayed = None  # its graphs hold memory, and gain little on a GPU that is full
            self._loss.zero_grad()
            shards = [half for rows in shards for half in np.array_split(rows, 2) if len(half)]

    def _passes(self, epoch: Epoch, shards: Sequence[Ids], scale: float, step: int) -> Tensor:
        losses = []
        for number, rows in enumerate(shards):
            # Seeded anew each time, so there is no generator state to save.
            seed = self._config.seed, step, number * self._ranks.size + self._ranks.rank
            seed_dropout(" ".join(map(str, seed)), self._device)
            batch = with_common_shape(epoch.batch(rows)) if self._replayed else epoch.batch(rows)
            inputs = [on_device(array, self._device) for array in (np.array(scale), *self._inputs(batch, seed))]
            if self._replayed:
                losses.append(self._replayed(*inputs))
            elif isinstance(self._loss, DistributedDataParallel) and number + 1 < len(shards):
                with self._loss.no_sync():
                    losses.append(_add_gradient(self._loss, *inputs))
            else:
                losses.append(_add_gradient(self._loss, *inputs))
        return torch.stack(losses).sum()


def _add_gradient(loss: nn.Module, scale: Tensor, *inputs: Tensor) -> Tensor:
    """Add `scale` times the loss's gradient to that in the parameters, and return the loss."""
    value: Tensor = loss(*inputs)
    try:
        (value * scale.float()).backward()
    except torch.OutOfMemoryError:
        if isinstance(loss, DistributedDataParallel) and loss.require_backward_grad_sync:
            raise UserError(OUT_OF_MEMORY) from None  # the other ranks may have a part of this gradient already
        raise
    return value.detach()
