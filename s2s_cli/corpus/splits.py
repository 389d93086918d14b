"""The training, validation and test sets of a config."""

import hashlib
import random
from collections.abc import Sequence
from dataclasses import dataclass

from s2s_cli.config.schema import DataConfig
from s2s_cli.corpus.reading import Pair, read_pairs
from s2s_cli.errors import UserError

HELD_OUT_SHARE = 0.05
MAX_HELD_OUT = 1000


@dataclass(frozen=True)
class Splits:
    train: list[Pair]
    valid: list[Pair]
    test: list[Pair]
    dropped_empty: int

    def fingerprints(self) -> dict[str, str]:
        """Identify the text that shapes a model, wherever and however it is stored."""
        return {"data.train": _fingerprint(self.train), "data.valid": _fingerprint(self.valid)}


def load_splits(data: DataConfig) -> Splits:
    """Read all three sets. Training pairs with an empty side are dropped; the other sets stay whole."""
    pairs, valid, test = (read_pairs(corpora, data) for corpora in (data.train, data.valid, data.test))
    train = [pair for pair in pairs if all(pair)]
    dropped_empty = len(pairs) - len(train)
    if not train:
        raise UserError("data.train has no pair with text on both sides. Check its files and columns.")
    if not data.valid:
        train, valid = _hold_out(train)
    return Splits(train, valid, test, dropped_empty)


def _hold_out(pairs: Sequence[Pair]) -> tuple[list[Pair], list[Pair]]:
    """Split by source sentence, so that validation holds nothing that training has seen.

    The seed is fixed: runs with different training seeds stay comparable.
    """
    sources = list(dict.fromkeys(pair.source for pair in pairs))
    if len(sources) < 2:
        raise UserError(
            "data.train has only one source sentence, so none can be held out for validation. "
            "Add more pairs, or give data.valid."
        )
    count = min(MAX_HELD_OUT, max(1, round(HELD_OUT_SHARE * len(sources))))
    held_out = set(random.Random(0).sample(sources, count))
    return (
        [pair for pair in pairs if pair.source not in held_out],
        [pair for pair in pairs if pair.source in held_out],
    )


def _fingerprint(pairs: Sequence[Pair]) -> str:
    digest = hashlib.sha256()
    for source, target in pairs:
        digest.update(f"{source}\t{target}\n".encode())
    return digest.hexdigest()
