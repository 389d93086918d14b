"""Muon (Jordan et al. 2024): momentum, with each matrix's update made nearly orthogonal.

`torch.optim.Muon` always iterates in bf16, which is many times slower on processors without it.
"""

from collections.abc import Iterable, Iterator
from typing import Any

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
        self._ranks, self._shares = ranks, [list[Tensor]() for _ in range(ranks.size)]
        for matrix in sorted(matrices, key=_cost, reverse=True):
            self.state[matrix]["momentum"] = torch.zeros_like(matrix)
            min(self._shares, key=lambda share: sum(map(_cost, share))).append(matrix)
        self._updates = [matrices[0].new_empty(sum(map(Tensor.numel, share)), dtype=dtype) for share in self._shares]

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        rate, decay = self.param_groups[0]["lr"], self.param_groups[0]["weight_decay"]
        for rank, matrix, update in self._slots():
            assert matrix.grad is not None
            momentum = self.state[matrix]["momentum"].lerp_(matrix.grad, 1 - MOMENTUM)
            if rank == self._ranks.rank:
                update.copy_(orthogonalize(matrix.grad.lerp_(momentum, MOMENTUM).to(update.dtype)))  # Nesterov
        self._ranks.exchange(self._updates)
        for _, matrix, update in self._slots():
            size_of_adamw_update = 0.2 * max(matrix.shape) ** 0.5
            matrix.mul_(1 - rate * decay).sub_(update, alpha=rate * size_of_adamw_update)

    def _slots(self) -> Iterator[tuple[int, Tensor, Tensor]]:
        """Each matrix, with its rank and its part of that rank's updates."""
        for rank, (share, updates) in enumerate(zip(self._shares, self._updates, strict=True)):
            for matrix, update in zip(share, updates.split([matrix.numel() for matrix in share]), strict=True):
                yield rank, matrix, update.view(matrix.shape)


def _cost(matrix: Tensor) -> int:
    return matrix.numel() * min(matrix.shape)


def orthogonalize(x: Tensor) -> Tensor:
    """Newton-Schulz iteration: x with its singular values moved towards 1.

    In fp32 all steps are taken on the small matrix x xᵀ, and x is multiplied once. bf16 is too coarse
    for that, so there x is brought up to date after every step.
    """
    tall = x.shape[0] > x.shape[1]
    rounds = [POLYNOMIALS] if x.dtype == torch.float32 else [[polynomial] for polynomial in POLYNOMIALS]
    for number, polynomials in enumerate(rounds):
        gram = x.T @ x if tall else x @ x.T
        # No singular value may start above 1.
        norm = (1.02 * gram.norm() + 1e-30) if number == 0 else 1.0
        product = _newton_schulz(gram / norm, polynomials) * norm**-0.5
        x = x @ product.T if tall else product @ x
    return x


def _newton_schulz(gram: Tensor, polynomials: list[tuple[float, float, float]]) -> Tensor:
    """The matrix that takes x through the given steps, from x xᵀ alone."""
    (a, b, c), *rest = polynomials
    factor = torch.addmm(gram, gram, gram, beta=b, alpha=c)
    factor.diagonal().add_(a)
    return _newton_schulz(factor @ gram @ factor, rest) @ factor if rest else factor
