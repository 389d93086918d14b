"""Dropout that is cheap on a CPU, where `F.dropout` spends most of its time drawing random numbers."""

import random
from functools import cache

import torch
from torch import Tensor, nn

OFFSETS = 1 << 20

_offsets = random.Random(0)


def seed_dropout(seed: str) -> None:
    _offsets.seed(seed)


class Dropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        return x * random_mask(self.rate, x, x.dtype) if self.training and self.rate else x


def random_mask(rate: float, like: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """0 with probability `rate`, else 1 / (1 - rate): a window, at a random offset, of one long mask."""
    size, offset = like.numel(), _offsets.randrange(OFFSETS)
    mask = _long_mask(rate, OFFSETS + max(OFFSETS, 1 << size.bit_length()), like.device, dtype)
    return mask[offset : offset + size].view(like.shape)


@cache
def _long_mask(rate: float, length: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    kept = torch.rand(length, generator=torch.Generator().manual_seed(0)) >= rate
    return (kept / (1 - rate)).to(device, dtype)
