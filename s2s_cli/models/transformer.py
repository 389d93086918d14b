"""The Transformer (Vaswani et al. 2017), with normalisation before each sublayer and rotary positions.

encoder layer:  x += SelfAttention(norm(x));  x += FeedForward(norm(x))
decoder layer:  y += SelfAttention(norm(y));  y += Attention(norm(y), source);  y += FeedForward(norm(y))
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import wrap_torch_function

from s2s_cli.config.schema import ModelConfig, resolved
from s2s_cli.models.base import Model, State, by_sentence, padding_bias
from s2s_cli.models.dropout import Dropout
from s2s_cli.models.products import product_dtype
from s2s_cli.models.shapes import Linear, on_common_rows
from s2s_cli.text.tokenizer import Tokenizers

MARK_SIZE = 0.08

Rotation = tuple[Tensor, Tensor]  # the cosine and the sine of each position's angles, [T, head size / 2]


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
        keys_and_values = (part for layer in self.decoder for part in layer.source(x).chunk(2, 2))  # type: ignore[operator]
        memory = [split_heads(part, self.heads).contiguous() for part in keys_and_values]  # as every step reads them
        nothing_yet = tuple(part.new_zeros(x.shape[0], 0, x.shape[2]) for part in memory)
        return State((padding, *memory), nothing_yet)

    def decode(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        padding, *memory = state.memory
        before, steps = state.cache[0].shape[1], tokens.shape[1]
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
        return (x + MARK_SIZE * marks).to(product_dtype(x.device)), (cos, sin)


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
        size = resolved(config.hidden_size)
        self.source = Linear(size, 2 * size, bias=False)  # to k and v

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
        self.heads = resolved(config.heads)
        self.norm = nn.LayerNorm(size)
        self.input, self.output = Linear(size, parts * size, bias=False), SublayerOutput(size, size)
        self.dropout = Dropout(resolved(config.dropout))

    def project(self, x: Tensor) -> Tensor:
        result: Tensor = self.input(self.norm(x))
        return result

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Tensor:
        attended = dot_product_attention(queries, keys, values, mask, self.heads)
        result: Tensor = self.dropout(on_common_rows(self.output, attended))
        return result


def split_heads(x: Tensor, heads: int) -> Tensor:
    """[N, heads, T, d], from [N, T, heads * d] unless x is split already."""
    return x if x.ndim == 4 else x.unflatten(2, (heads, -1)).transpose(1, 2)


@wrap_torch_function(lambda queries, *_: [queries])  # so that export can put an operator in its place
def dot_product_attention(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, heads: int) -> Tensor:
    """softmax(q kᵀ / √d + mask) v, for each head's part of the vectors."""
    q, k, v = (split_heads(x, heads) for x in (queries, keys, values))
    if not q.is_cpu:
        return F.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2)
    with torch.autocast("cpu", enabled=False):  # in bf16, each new shape of these small products would be compiled
        return F.scaled_dot_product_attention(q.float(), k.float(), v.float(), mask).transpose(1, 2).flatten(2)


class SelfAttention(Attention):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config, parts=3)

    def forward(
        self, x: Tensor, rotation: Rotation, mask: Tensor | None, past: tuple[Tensor, ...] = ()
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """The result, and the keys and values so far."""
        queries, keys, values = self.project(x).chunk(3, 2)
        queries, keys = rotate(queries, rotation), rotate(keys, rotation)
        if past:
            keys, values = torch.cat([past[0], keys], 1), torch.cat([past[1], values], 1)
        return self.attend(queries, keys, values, mask), (keys, values)


@wrap_torch_function(lambda x, rotation: [x])
def rotate(x: Tensor, rotation: Rotation) -> Tensor:
    """Turn each head's pairs (x_i, x_i+half) by their angles, so that q k depends on distance (Su et al. 2021)."""
    cos, sin = (part.to(x.dtype) for part in rotation)
    heads = x.shape[2] // (2 * cos.shape[1])
    swapped = x.unflatten(2, (heads, -1)).roll(cos.shape[1], 3).flatten(2)
    return torch.addcmul(x * cos.repeat(1, 2 * heads), swapped, torch.cat([-sin, sin] * heads, 1))


class FeedForward(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        size, inner = resolved(config.hidden_size), resolved(config.feed_forward_size)
        self.norm = nn.LayerNorm(size)
        self.input, self.output = nn.Linear(size, inner, bias=False), SublayerOutput(inner, size)
        self.dropout = Dropout(resolved(config.dropout))

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.dropout(on_common_rows(lambda x: self.output(self.input(x).relu_()), self.norm(x)))
        return result
