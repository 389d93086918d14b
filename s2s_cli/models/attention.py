"""Attention (Bahdanau, Cho and Bengio 2015): each step makes its own context from all the encoder's states.

h_j    = [forward h_j; backward h_j]
s_0    = tanh(W_s backward h_1)
a_ij   = softmax_j(v · tanh(W s_{i-1} + W_e e(y_{i-1}) + U h_j))
c_i    = Σ_j a_ij h_j
s_i    = f(s_{i-1}, e(y_{i-1}), c_i)
p(y_i) = softmax(g(s_i, e(y_{i-1}), c_i))

The term W_e e(y_{i-1}) is not in the paper, whose attention must choose without knowing the last token.
"""

import torch
from torch import Tensor, nn

from s2s_cli.config.schema import ModelConfig, resolved
from s2s_cli.models.base import Model, State, by_sentence, padding_bias
from s2s_cli.models.cells import ENCODER_CELLS
from s2s_cli.models.dropout import Dropout
from s2s_cli.models.products import repeated_product
from s2s_cli.models.readout import Readout, output_size
from s2s_cli.models.recurrent import reversed_positions
from s2s_cli.models.shapes import Linear
from s2s_cli.text.tokenizer import PAD, Tokenizers


class BidirectionalEncoder(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        cell, size = ENCODER_CELLS[config.cell], resolved(config.hidden_size)
        input_sizes = [resolved(config.embedding_size)] + [2 * size] * (resolved(config.layers) - 1)
        self.forwards = nn.ModuleList(cell(input_size, size) for input_size in input_sizes)
        self.backwards = nn.ModuleList(cell(input_size, size) for input_size in input_sizes)
        self.dropout = Dropout(resolved(config.dropout))

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        """The annotations h_j, [N, S, 2 * size]."""
        rows = torch.arange(x.shape[0], device=x.device)[:, None]
        mirror = (rows * x.shape[1] + reversed_positions(lengths, x.shape[1])).flatten()

        def reverse(vectors: Tensor) -> Tensor:
            return vectors.flatten(0, 1).index_select(0, mirror).view(vectors.shape)

        for forwards, backwards in zip(self.forwards, self.backwards, strict=True):
            directions = forwards(x, lengths=lengths)[0], reverse(backwards(reverse(x), lengths=lengths)[0])
            x = self.dropout(torch.cat(directions, 2))
        return x


class AttentionRnn(Model):
    def __init__(self, config: ModelConfig, tokenizers: Tokenizers) -> None:
        size, embedding_size = resolved(config.hidden_size), resolved(config.embedding_size)
        readout_size = size + embedding_size + 2 * size
        super().__init__(config, tokenizers, output_size(config, readout_size))
        self.encoder = BidirectionalEncoder(config)
        self.decoder = ENCODER_CELLS[config.cell](embedding_size, size)  # Cho's encoder cell is this paper's f
        self.initial = Linear(size, size)  # W_s
        self.state_query = Linear(size, size, bias=False)  # W
        self.token_query = Linear(embedding_size, size)  # W_e
        self.key = Linear(2 * size, size, bias=False)  # U
        self.energy = nn.Parameter(torch.randn(size) * size**-0.5)  # v
        self.steering = Linear(2 * size, self.decoder.gates * size, bias=False)  # how c_i enters f
        self.readout = Readout(config, readout_size)

    def encode(self, source: Tensor) -> State:
        h = self.encoder(self.embed_source(source), (source != PAD).sum(1))
        s = torch.tanh(self.initial(h[:, 0, self.decoder.size :]).float())
        memory_cell = (torch.zeros_like(s),) * (self.decoder.state_parts - 1)
        return State((h, 2 * self.key(h).float(), padding_bias(source)), (s, *memory_cell))

    def decode(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        (h, twice_Uh, padding), s = state
        e = self.embed_target(tokens)
        steps_first = e.transpose(0, 1).contiguous()
        f, W, C = self.decoder.step(), *map(repeated_product, (self.state_query.weight, self.steering.weight))
        states, contexts = [], []
        for Wx, We in zip(self.decoder.input(steps_first), self.token_query(steps_first), strict=True):
            query = by_sentence(W(s[0]) + We, h)  # [sentences, hypotheses, size]
            with torch.autocast(h.device.type, enabled=False):  # too small to gain from bf16
                # v · tanh(a) is 2v · σ(2a) less a constant, which softmax ignores. torch's σ can be 9 times as fast.
                energies = torch.sigmoid(2 * query[:, :, None] + twice_Uh[:, None]) @ (2 * self.energy)
                c = ((energies + padding[:, None]).softmax(2) @ h).reshape(s[0].shape[0], h.shape[2])
            s = f(C(c) + Wx, s)
            states.append(s[0])
            contexts.append(c)
        known = torch.cat([self.dropout(torch.stack(states, 1)), e, torch.stack(contexts, 1)], 2)
        return self.readout(known), State(state.memory, s)
