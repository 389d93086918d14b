"""The function g, from what a decoder knows at a step to the vector that is projected onto the vocabulary."""

import torch
from torch import Tensor, nn

from s2s_cli.config.schema import ModelConfig, resolved
from s2s_cli.models.shapes import Linear


def output_size(config: ModelConfig, input_size: int) -> int | None:
    """The width of the vocabulary projection, or None if the target embeddings serve as it."""
    return {"tied": None, "linear": input_size, "maxout": config.embedding_size}[config.output]


class Readout(nn.Module):
    """With s = O x + O_c c, the result for each kind of `output` is:

    tied    LayerNorm(s), as wide as the embeddings
    maxout  G max(s_2i, s_2i+1), where G and the vocabulary projection are Cho's low-rank factors
    linear  x and c side by side, unchanged
    """

    def __init__(self, config: ModelConfig, input_size: int, context_size: int = 0) -> None:
        super().__init__()
        self.kind, rank = config.output, resolved(config.embedding_size)
        if self.kind == "linear":
            return
        size = rank if self.kind == "tied" else 2 * config.maxout_size
        self.input = Linear(input_size, size)
        self.context = Linear(context_size, size, bias=False) if context_size else None
        self.final = nn.LayerNorm(rank) if self.kind == "tied" else Linear(size // 2, rank, bias=False)

    def context_term(self, c: Tensor) -> Tensor:
        """What c adds at every step, computed once for a sentence."""
        return c if self.kind == "linear" or self.context is None else self.context(c)

    def forward(self, x: Tensor, context_term: Tensor | None = None) -> Tensor:
        if self.kind == "linear":
            if context_term is None:
                return x
            return torch.cat([x, context_term[:, None].expand(-1, x.shape[1], -1)], 2)
        s = self.input(x).float()
        if context_term is not None:
            s = s + context_term[:, None]
        if self.kind == "maxout":
            s = s.unflatten(2, (-1, 2)).amax(3)
        result: Tensor = self.final(s)
        return result
