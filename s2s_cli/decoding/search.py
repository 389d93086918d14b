"""Greedy search, in NumPy, over either engine."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from s2s_cli.text.tokenizer import END, PAD, START

Ids = NDArray[np.int64]
StateT = TypeVar("StateT")


class Engine(Protocol[StateT]):
    """Runs a model. Its state has one row for each sentence and is opaque to search."""

    workers: int  # batches that it can usefully run at once
    batch_tokens: int

    def start(self, source: Ids) -> StateT:
        """Encode a padded batch [N, S]."""

    def step(self, tokens: Ids, state: StateT) -> tuple[Ids, StateT]:
        """Each row's most probable token after `tokens`."""

    def select(self, state: StateT, rows: Ids) -> StateT: ...


def greedy(engine: Engine[StateT], sources: Sequence[Sequence[int]], limits: Sequence[int]) -> list[list[int]]:
    """Feed each chosen token back until <END>, or until the sentence has as many tokens as its limit."""
    padded = np.full((len(sources), max(map(len, sources))), PAD, np.int64)
    for row, source in zip(padded, sources, strict=True):
        row[: len(source)] = source
    state = engine.start(padded)

    caps = np.array(limits)
    output = np.full((len(sources), caps.max() + 1), END, np.int64)
    active = np.arange(len(sources))
    tokens = np.full(len(sources), START, np.int64)
    for position in range(caps.max()):
        tokens, state = engine.step(tokens, state)
        output[active, position] = tokens
        going_on = np.flatnonzero((tokens != END) & (position + 1 < caps[active]))
        if not len(going_on):
            break
        if len(going_on) < len(active):
            active, tokens, state = active[going_on], tokens[going_on], engine.select(state, going_on)
    return [row[: row.index(END)] for row in output.tolist()]
