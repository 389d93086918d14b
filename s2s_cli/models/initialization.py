"""Initial weights: ours, Sutskever's and Cho's."""

import torch
from torch import nn

from s2s_cli.config.schema import ModelConfig
from s2s_cli.models.cells import Lstm, RecurrentLayer, Rnn
from s2s_cli.models.transformer import DecoderLayer, SublayerOutput, Transformer

LONGEST_MEMORY = 15  # tokens
QUERY_GAIN, VALUE_GAIN, COPY_GAIN = 2.0, 0.6, 0.3
# The output's gain falls with the width, since logits are sums over it. A model whose gain is too high damps its logits
# by making one element of each normalised vector huge, which leaves int8 few steps for the others.
OUTPUT_GAIN, OUTPUT_GAIN_WIDTH = 2.0, 96


@torch.no_grad()
def initialize(model: nn.Module, config: ModelConfig) -> None:
    for module in model.modules():
        if config.init == "scaled":
            _scaled(module)
        elif not isinstance(module, nn.LayerNorm):
            _as_in_the_papers(module, config)


@torch.no_grad()
def start_as_copier(model: Transformer) -> None:
    """Have a new Transformer predict the source tokens that it attends to, and do nothing else.

    This speeds up Muon. Under AdamW, sublayers that start silent would cost most of a short training's BLEU.
    """
    for module in model.modules():
        if isinstance(module, SublayerOutput):
            module.weight.zero_()
    # The last token passes through to tied embeddings. With a positive gain it would be sure to come again.
    model.decoder_norm.weight.fill_(-OUTPUT_GAIN * min(1, OUTPUT_GAIN_WIDTH / len(model.decoder_norm.weight)))
    for layer in model.decoder:
        assert isinstance(layer, DecoderLayer)
        (keys, values), attention = layer.source.weight.chunk(2), layer.source_attention
        keys.copy_(attention.input.weight.mul_(QUERY_GAIN))  # so that it attends to what resembles the last token
        # A rotation and its inverse. Identities would copy too, but their large diagonals round badly to int8.
        rotation = nn.init.orthogonal_(torch.empty_like(values))
        values.copy_(VALUE_GAIN * rotation)
        attention.output.weight.copy_(-COPY_GAIN * rotation.T)


def _scaled(module: nn.Module) -> None:
    """Linear layers keep torch's own initial weights."""
    if isinstance(module, nn.Embedding):
        module.weight.normal_(std=module.embedding_dim**-0.5)
    elif isinstance(module, RecurrentLayer):
        for parameter in module.parameters():
            parameter.uniform_(-(module.size**-0.5), module.size**-0.5)
        if not isinstance(module, Rnn):
            module.recurrent.mul_(0.2)  # the gates carry the state at first; a random U would only stir it
            _spread_memory_spans(module)


def _spread_memory_spans(layer: RecurrentLayer) -> None:
    """Bias the gates so that units start out remembering for different numbers of tokens.

    This is chrono initialisation (Tallec and Ollivier 2018). With unbiased gates a state halves at each
    token, and much of a short training goes into learning to carry a sentence as far as c.
    """
    biases = layer.input.bias.chunk(layer.gates)
    keep = torch.empty(layer.size).uniform_(1, LONGEST_MEMORY).log()
    if isinstance(layer, Lstm):
        biases[0].copy_(-keep)
        biases[2].copy_(keep)
    else:
        biases[0].copy_(keep)


def _as_in_the_papers(module: nn.Module, config: ModelConfig) -> None:
    for parameter in module.parameters(recurse=False):
        if config.init == "uniform":
            parameter.uniform_(-config.init_scale, config.init_scale)
        elif parameter.ndim == 1:
            parameter.zero_()
        elif isinstance(module, RecurrentLayer):
            for matrix in parameter.chunk(module.gates):
                nn.init.orthogonal_(matrix)
        else:
            parameter.normal_(std=config.init_scale)
