"""Dropout that is cheap on a CPU, where `F.dropout` spends most of its time drawing random numbers."""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

OFFSETS = 1 << 20


class Dropout(nn.Module):
    """Multiplies by a window, at a random offset, of one long mask that is drawn once."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return x
        if not x.is_cpu:
            return F.dropout(x, self.rate)
        size = x.numel()
        offset = int(torch.randint(OFFSETS, ()))
        mask = _long_mask(self.rate, OFFSETS + max(OFFSETS, 1 << size.bit_length()))
        return x * mask[offset : offset + size].view(x.shape)


@cache
def _long_mask(rate: float, length: int) -> Tensor:
    # A generator of its own: when a mask is first needed must not change any later random number.
    return (torch.rand(length, generator=torch.Generator().manual_seed(0)) >= rate) / (1 - rate)
