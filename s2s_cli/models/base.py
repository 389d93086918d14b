"""What training, search and export know of a model."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from s2s_cli.config.schema import ModelConfig, resolved
from s2s_cli.models.dropout import Dropout, dropout
from s2s_cli.text.tokenizer import PAD, UNK, Tokenizers


class State(NamedTuple):
    """Plain tensors, rows first, so that search can select rows without knowing the architecture."""

    memory: tuple[Tensor, ...]  # a row for each sentence, fixed
    cache: tuple[Tensor, ...]  # a row for each hypothesis, changed by every token


def by_sentence(x: Tensor, memory: Tensor) -> Tensor:
    """The vectors of each sentence's hypotheses side by side, [sentences, any, D], to meet its one memory."""
    return x.reshape(memory.shape[0], -1, x.shape[-1])


def padding_bias(source: Tensor) -> Tensor:
    """Added to attention's energies, it leaves padding no weight."""
    return torch.where(source == PAD, -torch.inf, 0.0)


class Model(nn.Module, ABC):
    """Holds the embeddings and the vocabulary projection. An architecture adds what lies between them."""

    def __init__(
        self, config: ModelConfig, tokenizers: Tokenizers, output_size: int | None, embedding_scale: float = 0.4
    ) -> None:
        """`output_size` is the width of `decode`'s result; None ties the projection to the embeddings."""
        super().__init__()
        size, vocabulary = config.embedding_size or resolved(config.hidden_size), len(tokenizers.target)
        self.source_embedding = None if tokenizers.joint else nn.Embedding(len(tokenizers.source), size)
        self.target_embedding = nn.Embedding(vocabulary, size)
        self.output_embedding = nn.Embedding(vocabulary, output_size) if output_size else None
        self.output_bias = nn.Parameter(torch.zeros(vocabulary))
        self.embedding_scale = embedding_scale * size**0.5 if config.init == "scaled" else 1.0
        self.word_dropout = resolved(config.word_dropout)
        self.dropout = Dropout(resolved(config.dropout))

    @abstractmethod
    def encode(self, source: Tensor) -> State:
        """The state before the first target token. `source` is [N, S], padded on the right."""

    @abstractmethod
    def decode(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        """Hidden vectors [N, T, D] for tokens [N, T]. Training passes a whole target, search one token."""

    def project(self, hidden: Tensor) -> Tensor:
        """Logits of the next token."""
        return F.linear(hidden, self.output_weight, self.output_bias)

    @property
    def output_weight(self) -> Tensor:
        return (self.output_embedding or self.target_embedding).weight

    def embed_source(self, tokens: Tensor) -> Tensor:
        return self._embed(self.source_embedding or self.target_embedding, tokens)

    def embed_target(self, tokens: Tensor) -> Tensor:
        return self._embed(self.target_embedding, tokens)

    def _embed(self, embedding: nn.Embedding, tokens: Tensor) -> Tensor:
        if self.training and self.word_dropout:
            # Hiding words makes the decoder rely on the source, and teaches the model what <UNK> means.
            tokens = tokens.masked_fill(
                dropout(torch.ones_like(tokens, dtype=torch.float32), self.word_dropout) == 0, UNK
            )
        vectors: Tensor = self.dropout(embedding(tokens) * self.embedding_scale)
        return vectors
