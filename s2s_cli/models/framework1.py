"""Framework 1 (Sutskever, Vinyals and Le 2014): c is the decoder's initial state and nothing else.

h'_0   = c
h'_t   = f(h'_{t-1}, e(y_{t-1}))
p(y_t) = softmax(g(h'_t))
"""

from torch import Tensor, nn

from s2s_cli.config.schema import ModelConfig, resolved
from s2s_cli.models.base import Model, State
from s2s_cli.models.readout import Readout, output_size
from s2s_cli.models.recurrent import Decoder, Encoder, context_projection, context_size
from s2s_cli.text.tokenizer import Tokenizers


class Framework1(Model):
    def __init__(self, config: ModelConfig, tokenizers: Tokenizers) -> None:
        size = context_size(config)
        super().__init__(config, tokenizers, output_size(config, size))
        self.encoder = Encoder(config)
        self.decoder = Decoder(config, size)
        # Each layer hands over its own context, and an LSTM its memory cell as well.
        parts = resolved(config.layers) * self.decoder.cell.state_parts
        self.contexts = nn.ModuleList(context_projection(config) for _ in range(parts))
        self.readout = Readout(config, size)

    def encode(self, source: Tensor) -> State:
        source, lengths = self.encoder.reading_order(source)
        final = self.encoder(self.embed_source(source), lengths)
        c = tuple(context(h).float() for context, h in zip(self.contexts, final, strict=True))
        return State(memory=(), cache=c)

    def decode(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        h, cache = self.decoder(self.embed_target(tokens), state.cache)
        return self.readout(h), State((), cache)
