"""Framework 2 (Cho et al. 2014): c enters every step of the decoder and every output.

h'_0   = tanh(V' c)
h'_t   = f(h'_{t-1}, e(y_{t-1}), c)
p(y_t) = softmax(g(h'_t, e(y_{t-1}), c))
"""

import torch
from torch import Tensor, nn

from s2s_cli.config.schema import ModelConfig, resolved
from s2s_cli.models.base import Model, State
from s2s_cli.models.readout import Readout, output_size
from s2s_cli.models.recurrent import Decoder, Encoder, context_projection, context_size
from s2s_cli.text.tokenizer import Tokenizers


class Framework2(Model):
    def __init__(self, config: ModelConfig, tokenizers: Tokenizers) -> None:
        size, c_size = resolved(config.hidden_size), context_size(config)
        readout_size = size + resolved(config.embedding_size)
        super().__init__(config, tokenizers, output_size(config, readout_size + c_size))
        self.encoder = Encoder(config)
        self.context = context_projection(config)
        self.decoder = Decoder(config, size)
        gates, layers = self.decoder.cell.gates, range(resolved(config.layers))
        self.initial = nn.ModuleList(nn.Linear(c_size, size, bias=False) for _ in layers)  # V'
        self.steering = nn.ModuleList(nn.Linear(c_size, gates * size, bias=False) for _ in layers)  # C
        self.readout = Readout(config, readout_size, c_size)

    def encode(self, source: Tensor) -> State:
        source, lengths = self.encoder.reading_order(source)
        final = self.encoder(self.embed_source(source), lengths)
        parts = self.decoder.cell.state_parts
        c = self.context(final[-parts]).float()  # from the top layer's h_T

        cache: list[Tensor] = []
        for V in self.initial:
            h = torch.tanh(V(c).float())
            cache += [h] + [torch.zeros_like(h)] * (parts - 1)  # an LSTM's memory cell starts at zero
        # c is constant over a sentence, so its products are taken here and not at each step.
        memory = (self.readout.context_term(c), *(C(c) for C in self.steering))
        return State(memory, tuple(cache))

    def decode(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        hypotheses = tokens.shape[0] // state.memory[0].shape[0]
        c_at_output, *c_at_layers = (c[:, None].expand(-1, hypotheses, -1).flatten(0, 1) for c in state.memory)
        e = self.embed_target(tokens)
        h, cache = self.decoder(e, state.cache, c_at_layers)
        return self.readout(torch.cat([h, e], 2), c_at_output), State(state.memory, cache)
