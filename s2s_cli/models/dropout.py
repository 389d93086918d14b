"""Dropout that is cheap on a CPU, where `F.dropout` spends most of its time drawing random numbers."""

import random
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

OFFSETS = 1 << 20

_offsets = random.Random(0)


def seed_dropout(seed: str, device: torch.device) -> None:
    _offsets.seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(_offsets.getrandbits(63))


class Dropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        return dropout(x, self.rate) if self.training and self.rate else x


def dropout(x: Tensor, rate: float) -> Tensor:
    """On a CPU the mask is a window, at a random offset, of one long mask. A CUDA graph would keep to one offset."""
    if not x.is_cpu:
        return F.dropout(x, rate)
    size, offset = x.numel(), _offsets.randrange(OFFSETS)
    mask = _long_mask(rate, OFFSETS + max(OFFSETS, 1 << size.bit_length()), x.dtype)
    return x * mask[offset : offset + size].view(x.shape)


@cache
def _long_mask(rate: float, length: int, dtype: torch.dtype) -> Tensor:
    kept = torch.rand(length, generator=torch.Generator().manual_seed(0)) >= rate
    return (kept / (1 - rate)).to(dtype)
