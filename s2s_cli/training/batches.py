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

    def __init__(self, ids: NDArray[np.int32], lengths: Ids) -> None:
        self.ids, self.lengths = ids, lengths
        self._starts = lengths.cumsum() - lengths

    @classmethod
    def of(cls, sequences: Sequence[Sequence[int]]) -> "Sequences":
        lengths = np.array([len(sequence) for sequence in sequences], np.int64)
        return cls(np.fromiter(chain.from_iterable(sequences), np.int32), lengths)

    def padded(self, rows: Ids) -> Ids:
        positions = np.arange(self.lengths[rows].max())
        ids = self.ids.take(self._starts[rows, None] + positions, mode="clip")
        return np.where(positions < self.lengths[rows, None], ids, PAD).astype(np.int64)

    def joined(self, order: Ids, continues: NDArray[np.bool], trim: int) -> "Sequences":
        """The rows in `order`. One that `continues` extends the one before, and both lose `trim` ids at the seam."""
        starts = self._starts[order] + trim * continues
        lengths = self.lengths[order] - trim * continues - trim * np.roll(continues, -1)
        positions = np.repeat(starts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())
        return Sequences(self.ids[positions], np.add.reduceat(lengths, np.flatnonzero(~continues)))


class Examples:
    def __init__(self, sources: Sequences, targets: Sequences) -> None:
        self.sources, self.targets = sources, targets

    @classmethod
    def of(cls, sources: Sequence[Sequence[int]], targets: Sequence[Sequence[int]]) -> "Examples":
        return cls(Sequences.of(sources), Sequences.of([[START, *target, END] for target in targets]))

    def __len__(self) -> int:
        return len(self.sources.lengths)

    @property
    def tokens(self) -> int:
        """How many tokens there are to predict."""
        return len(self.targets.ids) - len(self)

    def batch(self, rows: Ids) -> Batch:
        return Batch(self.sources.padded(rows), self.targets.padded(rows))

    def joined(self, seed: Sequence[int], share: float, max_length: int) -> "Examples":
        """These examples with a random `share` of them joined two by two, where that keeps within `max_length`."""
        if not share:
            return self
        order = np.random.default_rng(seed).permutation(len(self))
        seconds = np.arange(1, int(share * len(self)), 2)
        lengths = np.stack([self.sources.lengths, self.targets.lengths - 2])[:, order]
        continues = np.zeros(len(self), bool)
        continues[seconds] = (lengths[:, seconds - 1] + lengths[:, seconds]).max(0) <= max_length
        return Examples(self.sources.joined(order, continues, trim=0), self.targets.joined(order, continues, trim=1))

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
