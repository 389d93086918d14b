"""What the two frameworks share: the encoder, the context vector and the stack of decoder layers."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from s2s_cli.config.schema import ModelConfig, resolved
from s2s_cli.models.cells import DECODER_CELLS, ENCODER_CELLS, CellState, RecurrentLayer
from s2s_cli.models.dropout import Dropout
from s2s_cli.text.tokenizer import PAD


def context_size(config: ModelConfig) -> int:
    return config.context_size or resolved(config.hidden_size)


def _stack(cell: type[RecurrentLayer], config: ModelConfig, size: int) -> nn.ModuleList:
    input_sizes = [resolved(config.embedding_size)] + [size] * (resolved(config.layers) - 1)
    return nn.ModuleList(cell(input_size, size) for input_size in input_sizes)


def reversed_positions(lengths: Tensor, width: int) -> Tensor:
    """Each row's real positions from last to first, [N, width]. Padding stays at the end."""
    return (lengths[:, None] - 1 - torch.arange(width, device=lengths.device)).clamp(min=0)


class Encoder(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.reverse = config.reverse_source
        self.layers = _stack(ENCODER_CELLS[config.cell], config, resolved(config.hidden_size))
        self.dropout = Dropout(resolved(config.dropout))

    def reading_order(self, source: Tensor) -> tuple[Tensor, Tensor]:
        """The tokens as the encoder reads them, and each row's length. Padding stays at the end."""
        lengths = (source != PAD).sum(1)
        if self.reverse:
            source = source.gather(1, reversed_positions(lengths, source.shape[1]))
        return source, lengths

    def forward(self, x: Tensor, lengths: Tensor) -> list[Tensor]:
        """The parts of each layer's state after the last real token, from the bottom layer up."""
        final: list[Tensor] = []
        for layer in self.layers:
            x, state = layer(self.dropout(x) if final else x, lengths=lengths)
            final += state
        return final


def context_projection(config: ModelConfig) -> nn.Module:
    """From h_T to c. `last`: c = h_T. `projected`: c = tanh(W_c h_T), with no tanh for an LSTM."""
    if config.context == "last":
        return nn.Identity()
    linear = nn.Linear(resolved(config.hidden_size), context_size(config), bias=False)
    return nn.Sequential(linear, nn.Identity() if config.cell == "lstm" else nn.Tanh())


class Decoder(nn.Module):
    def __init__(self, config: ModelConfig, size: int) -> None:
        super().__init__()
        self.cell = DECODER_CELLS[config.cell]
        self.layers = _stack(self.cell, config, size)
        self.dropout = Dropout(resolved(config.dropout))

    def forward(self, x: Tensor, cache: CellState, contexts: Sequence[Tensor] = ()) -> tuple[Tensor, CellState]:
        """The top layer's h' at each step. `cache` holds the parts of each layer's state, from the bottom up."""
        parts = self.cell.state_parts
        updated: CellState = ()
        for depth, layer in enumerate(self.layers):
            x, state = layer(x, cache[depth * parts : (depth + 1) * parts], contexts[depth] if contexts else None)
            x = self.dropout(x)
            updated += state
        return x, updated
