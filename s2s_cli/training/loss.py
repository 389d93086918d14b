"""Teacher forcing with cross-entropy.

The logits of a whole batch would be the largest tensor in training, and too large for a processor's cache.
So loss and gradient are computed together, a few hundred real tokens at a time.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from s2s_cli.config.schema import TrainingConfig, resolved
from s2s_cli.models.base import Model
from s2s_cli.models.hardware import Hardware
from s2s_cli.models.shapes import with_common_rows
from s2s_cli.text.tokenizer import PAD
from s2s_cli.training.batches import Batch, Ids
from s2s_cli.training.sampling import sample_vocabulary

CPU_CHUNK_TOKENS = 512
GPU_CHUNK_TOKENS = 8192

Gradients = tuple[Tensor, Tensor, Tensor]  # of hidden, weight and bias


class TrainingLoss(nn.Module):
    """A batch's summed negative log-likelihood, whose gradient is that of the label-smoothed cross-entropy."""

    def __init__(self, model: Model, config: TrainingConfig, hardware: Hardware, counts: Ids) -> None:
        """`counts` says how often each token is a target."""
        super().__init__()
        self.model, self._config, self._hardware, self._counts = model, config, hardware, counts

    def forward(self, batch: Batch, seed: Sequence[int]) -> Tensor:
        with self._hardware.autocast():
            hidden, labels = teacher_forced(self.model, batch)
        bias: Tensor
        weight, bias = self.model.output_weight, self.model.output_bias
        stands_for = torch.ones_like(bias)
        if sample := sample_vocabulary(self._counts, resolved(self._config.softmax_share), batch.target, seed):
            tokens, stands_for = (_on(bias.device, array) for array in sample)
            weight, bias = weight.index_select(0, tokens), bias.index_select(0, tokens) + stands_for.log()
            labels = torch.searchsorted(tokens, labels)
        smoothing = self._config.label_smoothing * stands_for / stands_for.sum()
        loss, gradients = cross_entropy_gradients(hidden, weight, bias, labels, smoothing, self._hardware.dtype)
        return _WithGradients.apply(loss, gradients, hidden, weight, bias)  # type: ignore[no-any-return, no-untyped-call]


class _WithGradients(torch.autograd.Function):
    """Hands autograd a value whose gradients are known already."""

    @staticmethod
    def forward(ctx: Any, value: Tensor, gradients: Gradients, *inputs: Tensor) -> Tensor:
        ctx.gradients = gradients
        return value.clone()

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        gradients, ctx.gradients = ctx.gradients, None
        return None, None, *(gradient.mul_(scale) for gradient in gradients)


def teacher_forced(model: Model, batch: Batch) -> tuple[Tensor, Tensor]:
    """The hidden vector [tokens, D] from which each real target token is predicted, and those tokens."""
    real = np.flatnonzero(batch.target[:, 1:] != PAD)  # on the host: a GPU would have to be waited for
    source, target, places = (_on(model.output_bias.device, ids) for ids in (*batch, real))
    hidden, _ = model.decode(target[:, :-1], model.encode(source))
    return hidden.flatten(0, 1).index_select(0, places), target[:, 1:].flatten()[places]


def _on(device: torch.device, array: NDArray[Any]) -> Tensor:
    tensor = torch.from_numpy(array)
    return tensor if device.type == "cpu" else tensor.pin_memory().to(device, non_blocking=True)


@torch.no_grad()
def negative_log_likelihood(model: Model, batch: Batch) -> Tensor:
    """Summed over the batch's tokens."""
    hidden, labels = teacher_forced(model, batch)
    return F.cross_entropy(model.project(hidden).float(), labels, reduction="sum")


@torch.no_grad()
def cross_entropy_gradients(
    hidden: Tensor, weight: Tensor, bias: Tensor, labels: Tensor, smoothing: Tensor, dtype: torch.dtype
) -> tuple[Tensor, Gradients]:
    """The summed negative log-likelihood, and the gradients of the summed, label-smoothed cross-entropy.

    `smoothing` is the probability that each token takes from the label.
    """
    total = hidden.new_zeros((), dtype=torch.float32)
    to_hidden, to_weight, to_bias = torch.empty_like(hidden), torch.zeros_like(weight), torch.zeros_like(bias)
    at_label = (smoothing.sum() - 1).to(dtype)
    hidden, weight, bias, smoothing = (tensor.to(dtype) for tensor in (hidden, weight, bias, smoothing))
    chunks = -(-len(labels) // (CPU_CHUNK_TOKENS if hidden.is_cpu else GPU_CHUNK_TOKENS))
    for h, y, to_h in zip(
        *(tensor.tensor_split(chunks) for tensor in (hidden, labels[:, None], to_hidden)), strict=True
    ):
        h = with_common_rows(h)
        log_p = (h @ weight.T).add_(bias).log_softmax(1)
        total -= log_p.gather(1, y).sum(dtype=torch.float32)
        # The gradient of the logits is p minus the smoothed target distribution.
        to_logits = log_p.exp_().sub_(smoothing)
        to_logits.scatter_add_(1, y, at_label.expand(y.shape))
        to_logits[len(y) :] = 0
        to_h.copy_((to_logits @ weight)[: len(y)])
        to_weight += to_logits.T @ h
        to_bias += to_logits.sum(0)
    return total, (to_hidden, to_weight, to_bias)
