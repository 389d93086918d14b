"""Teacher forcing with cross-entropy.

The logits of a whole batch would be the largest tensor in training, and too large for a processor's cache.
So loss and gradient are computed together, a few hundred real tokens at a time.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from s2s_cli.models.base import Model
from s2s_cli.text.tokenizer import PAD
from s2s_cli.training.batches import Batch

CPU_CHUNK_TOKENS = 512
GPU_CHUNK_TOKENS = 8192

Gradients = tuple[Tensor, Tensor, Tensor]  # of hidden, weight and bias


def teacher_forced(model: Model, batch: Batch) -> tuple[Tensor, Tensor]:
    """The hidden vector [tokens, D] from which each real target token is predicted, and those tokens."""
    source, target = (torch.from_numpy(ids).to(model.output_bias.device) for ids in batch)
    hidden, _ = model.decode(target[:, :-1], model.encode(source))
    labels = target[:, 1:].flatten()
    real = (labels != PAD).nonzero()[:, 0]
    return hidden.flatten(0, 1).index_select(0, real), labels[real]


@torch.no_grad()
def negative_log_likelihood(model: Model, batch: Batch) -> Tensor:
    """Summed over the batch's tokens."""
    hidden, labels = teacher_forced(model, batch)
    return F.cross_entropy(model.project(hidden).float(), labels, reduction="sum")


@torch.no_grad()
def cross_entropy_gradients(
    hidden: Tensor, weight: Tensor, bias: Tensor, labels: Tensor, smoothing: float, dtype: torch.dtype
) -> tuple[Tensor, Gradients]:
    """The summed negative log-likelihood, and the gradients of the summed, label-smoothed cross-entropy."""
    total = hidden.new_zeros((), dtype=torch.float32)
    to_hidden, to_weight, to_bias = torch.empty_like(hidden), torch.zeros_like(weight), torch.zeros_like(bias)
    hidden, weight, bias = hidden.to(dtype), weight.to(dtype), bias.to(dtype)
    chunks = -(-len(labels) // (CPU_CHUNK_TOKENS if hidden.is_cpu else GPU_CHUNK_TOKENS))
    for h, y, to_h in zip(
        *(tensor.tensor_split(chunks) for tensor in (hidden, labels[:, None], to_hidden)), strict=True
    ):
        log_p = (h @ weight.T).add_(bias).log_softmax(1)
        total -= log_p.gather(1, y).sum(dtype=torch.float32)
        # The gradient of the logits is p minus the smoothed target distribution.
        to_logits = log_p.exp_().sub_(smoothing / len(weight))
        to_logits.scatter_add_(1, y, to_logits.new_full(y.shape, smoothing - 1))
        to_h.copy_(to_logits @ weight)
        to_weight += to_logits.T @ h
        to_bias += to_logits.sum(0)
    return total, (to_hidden, to_weight, to_bias)
