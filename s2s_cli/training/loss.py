"""Teacher forcing with cross-entropy.

The logits of a whole batch would be the largest tensor in training, and too large for a processor's cache.
So loss and gradient are computed together, a few hundred real tokens at a time.
"""

from collections.abc import Sequence
from typing import Any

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

    def inputs(self, batch: Batch, seed: Sequence[int]) -> list[NDArray[Any]]:
        """What `forward` takes, as tensors: the batch, and any sample of the vocabulary."""
        sample = sample_vocabulary(self._counts, resolved(self._config.softmax_share), batch.target, seed)
        return [*batch, *(sample or ())]

    def forward(self, source: Tensor, target: Tensor, *sample: Tensor) -> Tensor:
        with self._hardware.autocast():
            hidden, labels = teacher_forced(self.model, source, target)
        bias: Tensor
        weight, bias = self.model.output_weight, self.model.output_bias
        stands_for, real = torch.ones_like(bias), labels != PAD
        if sample:
            tokens, stands_for = sample
            weight, bias = weight.index_select(0, tokens), bias.index_select(0, tokens) + stands_for.log()
            labels = torch.searchsorted(tokens, labels)
        smoothing = self._config.label_smoothing * stands_for / stands_for.sum()
        loss, gradients = cross_entropy_gradients(hidden, weight, bias, labels, real, smoothing, self._hardware.dtype)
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


def teacher_forced(model: Model, source: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """The hidden vector [tokens, D] from which each target token is predicted, and those tokens.

    A CPU leaves out padding. A GPU keeps it, so that no shape depends on the text.
    """
    hidden, _ = model.decode(target[:, :-1], model.encode(source))
    hidden, labels = hidden.flatten(0, 1), target[:, 1:].flatten()
    if not labels.is_cpu:
        return hidden, labels
    (places,) = torch.where(labels != PAD)
    return hidden.index_select(0, places), labels[places]


@torch.no_grad()
def negative_log_likelihood(model: Model, batch: Batch) -> Tensor:
    """Summed over the batch's tokens."""
    hidden, labels = teacher_forced(model, *(torch.from_numpy(ids).to(model.output_bias.device) for ids in batch))
    return F.cross_entropy(model.project(hidden).float(), labels, ignore_index=PAD, reduction="sum")


@torch.no_grad()
def cross_entropy_gradients(
    hidden: Tensor, weight: Tensor, bias: Tensor, labels: Tensor, real: Tensor, smoothing: Tensor, dtype: torch.dtype
) -> tuple[Tensor, Gradients]:
    """The summed negative log-likelihood, and the gradients of the summed, label-smoothed cross-entropy.

    Only labels that are `real` count. `smoothing` is the probability that each token takes from the label.
    """
    total = hidden.new_zeros((), dtype=torch.float32)
    to_hidden, to_weight, to_bias = torch.empty_like(hidden), torch.zeros_like(weight), torch.zeros_like(bias)
    at_label = (smoothing.sum() - 1).to(dtype)
    hidden, weight, bias, smoothing = (tensor.to(dtype) for tensor in (hidden, weight, bias, smoothing))
    chunks = -(-len(labels) // (CPU_CHUNK_TOKENS if hidden.is_cpu else GPU_CHUNK_TOKENS))
    by_token = hidden, labels[:, None], real[:, None], to_hidden
    for h, y, counts, to_h in zip(*(tensor.tensor_split(chunks) for tensor in by_token), strict=True):
        h = with_common_rows(h)
        log_p = (h @ weight.T).add_(bias).log_softmax(1)
        total -= (log_p.gather(1, y) * counts).sum(dtype=torch.float32)
        # The gradient of the logits is p minus the smoothed target distribution.
        to_logits = log_p.exp_().sub_(smoothing)
        to_logits.scatter_add_(1, y, at_label.expand(y.shape))
        to_logits[len(y) :] = 0
        if not (h.is_cpu and counts.all()):
            to_logits[: len(y)].mul_(counts)
        to_h.copy_((to_logits @ weight)[: len(y)])
        to_weight += to_logits.T @ h
        to_bias += to_logits.sum(0)
    return total, (to_hidden, to_weight, to_bias)
