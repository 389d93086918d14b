"""Keeps the shapes of bf16 products few, on a CPU.

oneDNN compiles a kernel for each new shape, which takes longer than a small model's product itself, and hardly two
batches have equally many tokens. A few rows of zeros make them alike.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

SIZE_BITS = 5  # that a number of rows keeps: 16 sizes from each power of two to the next


def common_size(size: int, bits: int) -> int:
    """`size`, rounded up to so many significant bits."""
    return size + -size % (1 << max(0, size.bit_length() - bits))


def with_common_rows(x: Tensor) -> Tensor:
    """The matrix x, with rows of zeros below it where that spares compiling."""
    missing = common_size(len(x), SIZE_BITS) - len(x)
    return torch.cat([x, x.new_zeros(missing, x.shape[1])]) if missing and x.is_cpu and x.dtype == torch.bfloat16 else x


def on_common_rows(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """function(x), for one that treats each vector of x by itself."""
    if not (x.is_cpu and torch.is_autocast_enabled("cpu")):
        return function(x)
    rows = x.flatten(0, -2).bfloat16()
    return function(with_common_rows(rows))[: len(rows)].view(*x.shape[:-1], -1)


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return on_common_rows(super().forward, x)
