"""Tokenised pairs, and their division into batches of similar length."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from s2s_cli.text.tokenizer import END, PAD, START

Ids = NDArray[np.int64]


class Batch(NamedTuple):
    source: Ids  # [N, S]
    target: Ids  # [N, T], from <START> to <END>

    @property
    def tokens(self) -> int:
        """How many tokens there are to predict."""
        return int((self.target[:, 1:] != PAD).sum())


class Sequences:
    """Id sequences in one flat array."""

    def __init__(self, sequences: Sequence[Sequence[int]]) -> None:
        self.lengths = np.array([len(sequence) for sequence in sequences], np.int64)
        self.ids = np.fromiter(chain.from_iterable(sequences), np.int32)
        self._starts = self.lengths.cumsum() - self.lengths

    def padded(self, rows: Ids) -> Ids:
        positions = np.arange(self.lengths[rows].max())
        ids = self.ids.take(self._starts[rows, None] + positions, mode="clip")
        return np.where(positions < self.lengths[rows, None], ids, PAD).astype(np.int64)


class Examples:
    def __init__(self, sources: Sequence[Sequence[int]], targets: Sequence[Sequence[int]]) -> None:
        self.sources = Sequences(sources)
        self.targets = Sequences([[START, *target, END] for target in targets])

    def __len__(self) -> int:
        return len(self.sources.lengths)

    @property
    def tokens(self) -> int:
        """How many tokens there are to predict."""
        return len(self.targets.ids) - len(self)

    def batch(self, rows: Ids) -> Batch:
        return Batch(self.sources.padded(rows), self.targets.padded(rows))

    def plan(self, seed: Sequence[int], tokens: int | None = None, sentences: int | None = None) -> list[Ids]:
        """The rows of each batch of one epoch. A batch holds `sentences` pairs, or `tokens` with padding."""
        random = np.random.default_rng(seed)
        source, target = self.sources.lengths, self.targets.lengths - 1
        # Target lengths rise and fall by turns, so that neighbours are alike where the source length changes.
        order = np.lexsort((random.random(len(self)), np.where(source % 2, target, -target), source))
        longer = np.maximum(source, target)[order]
        batches, start = [], 0
        while start < len(order):
            size = sentences or _rows_that_fit(longer[start:], tokens or 0)
            batches.append(order[start : start + size])
            start += size
        return [batches[index] for index in random.permutation(len(batches))]


def _rows_that_fit(lengths: Ids, tokens: int) -> int:
    widths = np.maximum.accumulate(lengths[: tokens // lengths[0]])
    return max(1, int((widths * np.arange(1, len(widths) + 1) <= tokens).sum()))
