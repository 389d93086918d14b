"""Muon (Jordan et al. 2024): momentum, with each matrix's update made nearly orthogonal.

`torch.optim.Muon` always iterates in bf16, which is many times slower on processors without it.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import Any, cast

import torch
from torch import Tensor

from s2s_cli.training.ranks import Ranks

# Each triple maps a singular value s to a s + b s³ + c s⁵; together they take [0.01, 1] into [0.68, 1.32].
# Each is the minimax fit to 1 over the range that the last one leaves, widened by 4% so that rounding in
# bf16 cannot push a value to where the polynomial explodes.
POLYNOMIALS = [(7.2754, -19.1533, 12.9839), (3.7497, -2.9095, 0.5918), (2.6684, -1.8583, 0.3895)]
MOMENTUM = 0.9


class Muon(torch.optim.Optimizer):
    """Each rank makes its share of the updates orthogonal. All keep every momentum, so any can save them."""

    def __init__(
        self, matrices: Iterable[Tensor], lr: float, weight_decay: float, dtype: torch.dtype, ranks: Ranks
    ) -> None:
        matrices = list(matrices)
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})
        shares = [list[Tensor]() for _ in range(ranks.size)]
        for matrix in sorted(matrices, key=lambda matrix: (_cost(matrix), matrix.shape), reverse=True):
            self.state[matrix]["momentum"] = torch.zeros_like(matrix)
            min(shares, key=lambda share: sum(map(_cost, share))).append(matrix)
        self._ranks = ranks
        self._updates = [matrices[0].new_empty(sum(map(Tensor.numel, share)), dtype=dtype) for share in shares]
        self._stacks = [list(_stacks(share, updates)) for share, updates in zip(shares, self._updates, strict=True)]

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        group = self.param_groups[0]
        torch._foreach_lerp_(self._momenta(group["params"]), _gradients(group["params"]), 1 - MOMENTUM)
        for matrices, updates in self._stacks[self._ranks.rank]:
            torch._foreach_lerp_(_gradients(matrices), self._momenta(matrices), MOMENTUM)  # Nesterov
            torch._foreach_copy_(updates.unbind(), _gradients(matrices))
            updates.copy_(orthogonalize(updates))
        self._ranks.exchange(self._updates)
        for matrices, updates in chain(*self._stacks):
            size_of_adamw_update = 0.2 * max(updates.shape[1:]) ** 0.5
            torch._foreach_mul_(matrices, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_sub_(matrices, updates.unbind(), alpha=group["lr"] * size_of_adamw_update)

    def _momenta(self, matrices: list[Tensor]) -> list[Tensor]:
        return [self.state[matrix]["momentum"] for matrix in matrices]


def _gradients(matrices: list[Tensor]) -> list[Tensor]:
    return [cast(Tensor, matrix.grad) for matrix in matrices]


def _stacks(matrices: list[Tensor], updates: Tensor) -> Iterator[tuple[list[Tensor], Tensor]]:
    """The matrices of each shape, which are made orthogonal together, and their part of the flat `updates`."""
    stacks = [list(alike) for _, alike in groupby(matrices, lambda matrix: matrix.shape)]
    for stack, part in zip(stacks, updates.split([len(stack) * stack[0].numel() for stack in stacks]), strict=True):
        yield stack, part.view(-1, *stack[0].shape)


def _cost(matrix: Tensor) -> int:
    return matrix.numel() * min(matrix.shape)


def orthogonalize(x: Tensor) -> Tensor:
    """Newton-Schulz iteration: each matrix of the stack x, with its singular values moved towards 1.

    In fp32 all steps are taken on the small matrix x xᵀ, and x is multiplied once. bf16 is too coarse
    for that, so there x is brought up to date after every step.
    """
    tall = x.shape[1] > x.shape[2]
    rounds = [POLYNOMIALS] if x.dtype == torch.float32 else [[polynomial] for polynomial in POLYNOMIALS]
    for number, polynomials in enumerate(rounds):
        gram = x.mT @ x if tall else x @ x.mT
        if number == 0:  # no singular value may start above 1
            norm = 1.02 * torch.linalg.matrix_norm(gram, keepdim=True) + 1e-30
            product = _newton_schulz(gram / norm, polynomials) * norm**-0.5
        else:
            product = _newton_schulz(gram, polynomials)
        x = x @ product.mT if tall else product @ x
    return x


def _newton_schulz(gram: Tensor, polynomials: list[tuple[float, float, float]]) -> Tensor:
    """The matrix that takes x through the given steps, from x xᵀ alone."""
    (a, b, c), *rest = polynomials
    factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
    factor.diagonal(0, 1, 2).add_(a)
    return _newton_schulz(factor @ gram @ factor, rest) @ factor if rest else factor
