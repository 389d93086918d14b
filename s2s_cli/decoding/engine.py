"""What search needs of a model, and the ensemble that looks like one."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from s2s_cli.text.tokenizer import PAD

Ids = NDArray[np.int64]
Floats = NDArray[np.float32]


class Engine[StateT](Protocol):
    """Runs a model. Its state has a memory for each sentence and a cache for each hypothesis.

    All sentences have equally many hypotheses, in neighbouring rows.
    """

    workers: int  # batches that it can usefully run at once
    batch_tokens: int

    def start(self, source: Ids) -> StateT:
        """Encode a padded batch [N, S], with one hypothesis for each sentence."""

    def step(self, tokens: Ids, state: StateT, normalize: bool = True) -> tuple[Floats, StateT]:
        """Each hypothesis's log-probabilities of the token after `tokens`. The caller may write on them.

        Without `normalize`, each row may be off by a constant. That spares up to a quarter of a step.
        """

    def select(self, state: StateT, hypotheses: Ids, sentences: Ids | None) -> StateT:
        """Keep these rows of the cache, and these of the memory (None for all). `state` may be used up."""


class Ensemble:
    """The mean of several models' probabilities."""

    def __init__(self, engines: Sequence[Engine[Any]]) -> None:
        self._engines = engines
        self.workers, self.batch_tokens = engines[0].workers, engines[0].batch_tokens

    def start(self, source: Ids) -> Sequence[Any]:
        return [engine.start(source) for engine in self._engines]

    def step(self, tokens: Ids, state: Sequence[Any], normalize: bool = True) -> tuple[Floats, Sequence[Any]]:
        steps = [engine.step(tokens, own) for engine, own in zip(self._engines, state, strict=True)]
        log_p = np.stack([log_p for log_p, _ in steps])
        peak = log_p.max(0)
        log_p -= peak
        return peak + np.log(np.exp(log_p, out=log_p).mean(0)), [after for _, after in steps]

    def select(self, state: Sequence[Any], hypotheses: Ids, sentences: Ids | None) -> Sequence[Any]:
        return [engine.select(own, hypotheses, sentences) for engine, own in zip(self._engines, state, strict=True)]


def pad(sequences: Sequence[Sequence[int]]) -> Ids:
    padded = np.full((len(sequences), max(map(len, sequences))), PAD, np.int64)
    for row, sequence in zip(padded, sequences, strict=True):
        row[: len(sequence)] = sequence
    return padded
