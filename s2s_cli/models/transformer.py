"""The Transformer (Vaswani et al. 2017), with normalisation before each sublayer and rotary positions.

encoder layer:  x += SelfAttention(norm(x));  x += FeedForward(norm(x))
decoder layer:  y += SelfAttention(norm(y));  y += Attention(norm(y), source);  y += FeedForward(norm(y))
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from s2s_cli.config.schema import ModelConfig, resolved
from s2s_cli.models.base import Model, State, by_sentence, padding_bias
from s2s_cli.models.dropout import Dropout
from s2s_cli.text.tokenizer import Tokenizers

Rotation = tuple[Tensor, Tensor]  # the cosine and the signed sine of each position's angles, [T, head size]


class Transformer(Model):
    def __init__(self, config: ModelConfig, tokenizers: Tokenizers) -> None:
        super().__init__(config, tokenizers, output_size=None, embedding_scale=0.16)
        size, self.heads = resolved(config.hidden_size), resolved(config.heads)
        self.head_size = size // self.heads
        self.encoder = nn.ModuleList(EncoderLayer(config) for _ in range(resolved(config.layers)))
        self.decoder = nn.ModuleList(DecoderLayer(config) for _ in range(resolved(config.decoder_layers)))
        self.encoder_norm, self.decoder_norm = nn.LayerNorm(size), nn.LayerNorm(size)

    def encode(self, source: Tensor) -> State:
        padding = padding_bias(source)[:, None, None]
        x, rotation = self._positioned(self.embed_source(source), first=0)
        for layer in self.encoder:
            x = layer(x, rotation, padding)
        x = self.encoder_norm(x)
        memory = [part for layer in self.decoder for part in layer.source_keys_and_values(x)]  # type: ignore[operator]
        nothing_yet = (part.new_zeros(source.shape[0], self.heads, 0, self.head_size) for part in memory)
        return State((padding, *memory), tuple(nothing_yet))

    def decode(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        padding, *memory = state.memory
        before, steps = state.cache[0].shape[2], tokens.shape[1]
        causal = None if steps == 1 else padding.new_full((steps, before + steps), -torch.inf).triu(before + 1)
        y, rotation = self._positioned(self.embed_target(tokens), first=before)
        cache: list[Tensor] = []
        for depth, layer in enumerate(self.decoder):
            own = slice(2 * depth, 2 * depth + 2)
            y, keys_and_values = layer(y, rotation, causal, state.cache[own], memory[own], padding)
            cache += keys_and_values
        return self.decoder_norm(y), State(state.memory, tuple(cache))

    def _positioned(self, x: Tensor, first: int) -> tuple[Tensor, Rotation]:
        """x with a faint mark of each position, and the rotation that tells attention of distances.

        Rotation does nearly all the work, but alone it cannot tell "11" from "111".
        """
        positions, half = torch.arange(x.shape[1], device=x.device) + first, self.head_size // 2
        angles = positions[:, None] * 10000 ** (torch.arange(half, device=x.device) / -half)
        cos, sin = angles.cos(), angles.sin()
        marks = torch.cat([cos, sin] * self.heads, 1)
        return x + 0.08 * marks, (torch.cat([cos, cos], 1), torch.cat([-sin, sin], 1))


class EncoderLayer(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.self_attention, self.feed_forward = SelfAttention(config), FeedForward(config)

    def forward(self, x: Tensor, rotation: Rotation, padding: Tensor) -> Tensor:
        x = x + self.self_attention(x, rotation, padding)[0]
        result: Tensor = x + self.feed_forward(x)
        return result


class DecoderLayer(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.self_attention, self.source_attention = SelfAttention(config), Attention(config, parts=1)
        self.feed_forward = FeedForward(config)
        self.source = nn.Linear(resolved(config.hidden_size), 2 * resolved(config.hidden_size), bias=False)

    def source_keys_and_values(self, encoded: Tensor) -> tuple[Tensor, ...]:
        return self.source_attention.split_heads(self.source(encoded)).chunk(2, 1)

    def forward(
        self,
        y: Tensor,
        rotation: Rotation,
        causal: Tensor | None,
        past: tuple[Tensor, ...],
        source: list[Tensor],
        padding: Tensor,
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        attended, past = self.self_attention(y, rotation, causal, past)
        y = y + attended
        queries = self.source_attention.project(by_sentence(y, padding))
        y = y + self.source_attention.attend(queries, source[0], source[1], padding).reshape(y.shape)
        return y + self.feed_forward(y), (past[0], past[1])


class SublayerOutput(nn.Linear):
    """The last matrix of a sublayer, whose result is added to the layer's input."""

    def __init__(self, input_size: int, size: int) -> None:
        super().__init__(input_size, size, bias=False)


class Attention(nn.Module):
    """Attention in several heads. `parts` says how many of q, k and v are made from the input."""

    def __init__(self, config: ModelConfig, parts: int) -> None:
        super().__init__()
        size = resolved(config.hidden_size)
        self.head_size = size // resolved(config.heads)
        self.norm = nn.LayerNorm(size)
        self.input, self.output = nn.Linear(size, parts * size, bias=False), SublayerOutput(size, size)
        self.dropout = Dropout(resolved(config.dropout))

    def split_heads(self, x: Tensor) -> Tensor:
        return x.reshape(x.shape[0], x.shape[1], x.shape[2] // self.head_size, self.head_size).transpose(1, 2)

    def project(self, x: Tensor) -> Tensor:
        return self.split_heads(self.input(self.norm(x)))  # [N, parts * heads, T, head size]

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Tensor:
        attended = dot_product_attention(queries, keys, values, mask)
        result: Tensor = self.dropout(self.output(attended.transpose(1, 2).flatten(2)))
        return result


def dot_product_attention(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Tensor:
    """softmax(q kᵀ / √d + mask) v"""
    if not queries.is_cpu:  # on a CPU, torch's fused kernel takes several times as long over bf16 gradients
        return F.scaled_dot_product_attention(queries, keys, values, mask)
    energies: Tensor = queries @ keys.contiguous().transpose(2, 3) * queries.shape[3] ** -0.5
    return (energies if mask is None else energies + mask.to(energies.dtype)).softmax(3) @ values


class SelfAttention(Attention):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config, parts=3)

    def forward(
        self, x: Tensor, rotation: Rotation, mask: Tensor | None, past: tuple[Tensor, ...] = ()
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """The result, and the keys and values so far."""
        queries, keys, values = self.project(x).chunk(3, 1)
        queries, keys = _rotate(queries, rotation), _rotate(keys, rotation)
        if past:
            keys, values = torch.cat([past[0], keys], 2), torch.cat([past[1], values], 2)
        return self.attend(queries, keys, values, mask), (keys, values)


def _rotate(x: Tensor, rotation: Rotation) -> Tensor:
    """Turn each pair (x_i, x_i+half) by its position's angle, so that q k depends on distance (Su et al. 2021)."""
    cos, sin = (part.to(x.dtype) for part in rotation)
    first, second = x.chunk(2, 3)
    return torch.addcmul(x * cos, torch.cat([second, first], 3), sin)


class FeedForward(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        size, inner = resolved(config.hidden_size), resolved(config.feed_forward_size)
        self.norm = nn.LayerNorm(size)
        self.input, self.output = nn.Linear(size, inner, bias=False), SublayerOutput(inner, size)
        self.dropout = Dropout(resolved(config.dropout))

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.dropout(self.output(self.input(self.norm(x)).relu_()))
        return result
