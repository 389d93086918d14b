"""Tokenised pairs in flat arrays, and their division into batches of similar length."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from s2s_cli.text.tokenizer import END, PAD, START

Ids = NDArray[np.int64]
NONE = -1  # the second pair of an example that has one


class Batch(NamedTuple):
    source: Ids  # [N, S]
    target: Ids  # [N, T], from <START> to <END>


@dataclass(frozen=True)
class Sequences:
    """Id sequences in one flat array."""

    ids: NDArray[Any]
    lengths: NDArray[np.int32]

    @classmethod
    def of(cls, sequences: Sequence[Sequence[int]], vocabulary: int = 1 << 31) -> Sequences:
        ids = np.fromiter(chain.from_iterable(sequences), np.min_scalar_type(vocabulary))
        return cls(ids, np.fromiter(map(len, sequences), np.int32))

    @classmethod
    def concatenated(cls, parts: Sequence[Sequences]) -> Sequences:
        return cls(np.concatenate([part.ids for part in parts]), np.concatenate([part.lengths for part in parts]))

    def selected(self, keep: NDArray[np.bool]) -> Sequences:
        return Sequences(self.ids[keep.repeat(self.lengths)], self.lengths[keep])

    def counts(self, vocabulary: int) -> Ids:
        """How often each token occurs."""
        parts = np.array_split(self.ids, len(self.ids) // 1_000_000 + 1)  # bincount widens them
        return np.sum([np.bincount(part, minlength=vocabulary) for part in parts], 0)

    def lengths_of(self, pairs: Ids) -> Ids:
        return np.where(pairs == NONE, 0, self.lengths[pairs])

    def padded(self, pairs: Ids) -> Ids:
        """Each row of `pairs`, [N, 2], names the sequences that one row of the result joins."""
        lengths, starts = self.lengths_of(pairs), self.starts[pairs]
        first, total = lengths[:, :1], lengths.sum(1, keepdims=True)
        positions = np.arange(total.max())
        ids = self.ids.take(positions + np.where(positions < first, starts[:, :1], starts[:, 1:] - first), mode="clip")
        return np.asarray(np.where(positions < total, ids, PAD), np.int64)

    @cached_property
    def starts(self) -> Ids:
        return np.asarray(self.lengths.cumsum(dtype=np.int64) - self.lengths)


@dataclass(frozen=True)
class Corpus:
    sources: Sequences
    targets: Sequences
    weights: NDArray[np.float32]  # how often an epoch shows each pair

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def tokens(self) -> int:
        """How many tokens an epoch has to predict, <END> among them."""
        return max(1, round(np.sum(self.weights * (self.targets.lengths + 1), dtype=np.float64)))

    def epoch(self, seed: Sequence[int], join: float = 0.0, max_length: int = 0) -> Epoch:
        """Each pair as often as it weighs, and a random share joined two by two where that keeps to `max_length`."""
        random, rows = np.random.default_rng(seed), np.arange(len(self))
        if (self.weights != 1).any():
            # One running total, so that the fractions add up and no epoch is empty.
            totals = np.ceil(self.weights[order := random.permutation(rows)].cumsum(dtype=np.float64))
            rows = order.repeat(np.diff(totals, prepend=0).astype(np.int64))
        pairs = np.stack([random.permutation(rows) if join else rows, np.full(len(rows), NONE)], 1)
        seconds = np.arange(1, int(join * len(rows)), 2)
        both = np.stack([pairs[seconds - 1, 0], pairs[seconds, 0]], 1)
        seconds = seconds[
            np.maximum(*(side.lengths_of(both).sum(1) for side in (self.sources, self.targets))) <= max_length
        ]
        pairs[seconds - 1, 1] = pairs[seconds, 0]
        return Epoch(self, np.delete(pairs, seconds, 0))


@dataclass(frozen=True)
class Epoch:
    corpus: Corpus
    pairs: Ids  # those of each example, [examples, 2]

    def tokens(self, rows: Ids) -> int:
        """How many tokens there are to predict."""
        return int(self.corpus.targets.lengths_of(self.pairs[rows]).sum()) + len(rows)

    def batch(self, rows: Ids) -> Batch:
        pairs, targets = self.pairs[rows], self.corpus.targets
        target = np.pad(targets.padded(pairs), ((0, 0), (1, 1)), constant_values=((0, 0), (START, PAD)))
        target[np.arange(len(rows)), targets.lengths_of(pairs).sum(1) + 1] = END
        return Batch(self.corpus.sources.padded(pairs), target)

    def plan(self, seed: Sequence[int], tokens: int | None = None, sentences: int | None = None) -> list[Ids]:
        """The rows of each batch. A batch holds `sentences` examples, or `tokens` with padding."""
        random = np.random.default_rng(seed)
        source = self.corpus.sources.lengths_of(self.pairs).sum(1)
        target = self.corpus.targets.lengths_of(self.pairs).sum(1) + 1
        # Target lengths rise and fall by turns, so that neighbours are alike where the source length changes.
        order = np.lexsort((random.random(len(source)), np.where(source % 2, target, -target), source))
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
