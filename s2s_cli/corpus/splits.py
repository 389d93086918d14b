"""The training, validation and test sets of a config."""

import hashlib
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from s2s_cli.config.schema import CorpusConfig, DataConfig
from s2s_cli.corpus.cleaning import clean
from s2s_cli.corpus.download import corpus_paths
from s2s_cli.corpus.languages import Languages
from s2s_cli.corpus.reading import held_out_pairs, read_corpus
from s2s_cli.corpus.rows import Pair, Request, Row
from s2s_cli.errors import UserError

HELD_OUT_SHARE = 0.05
MAX_HELD_OUT = 1000


@dataclass(frozen=True)
class Splits:
    train: list[Row]
    valid: list[Pair]
    test: list[Pair]
    dropped: list[Row]  # from training
    fingerprints: dict[str, str]  # identify the text that shapes a model, wherever and however it is stored

    def overlap(self) -> dict[str, int]:
        """How many validation and test sources also occur in training."""
        held_out = {pair.source for pair in (*self.valid, *self.test)}
        shared = {row.source for row in self.train if row.source in held_out}
        return {name: sum(pair.source in shared for pair in getattr(self, name)) for name in ("valid", "test")}


def load_splits(data: DataConfig) -> Splits:
    """Read all three sets. Only the training set is cleaned."""
    train, dropped = [], []
    for row in read_rows(data.train, data):
        if row.fault or not (row.source and row.target):
            dropped.append(row._replace(fault=row.fault or "empty"))
        else:
            train.append(row)
    valid, test = (held_out_pairs(read_rows(getattr(data, key), data), f"data.{key}") for key in ("valid", "test"))
    if not train:
        raise UserError("data.train has no pair with text on both sides. Check its files and columns.")
    if not data.valid:
        train, valid = _hold_out(train)
    weights = ["" if corpus.weight == 1 else f"\t{corpus.weight}" for corpus in data.train]
    fingerprints = {
        "data.train": _fingerprint(f"{row.source}\t{row.target}{weights[row.corpus]}" for row in train),
        "data.valid": _fingerprint(map("\t".join, valid)),
    }
    train, unclean = clean(train, data)
    return Splits(train, valid, test, dropped + unclean, fingerprints)


def read_rows(corpora: Sequence[CorpusConfig], data: DataConfig) -> Iterator[Row]:
    languages = Languages(data.source_lang, data.target_lang)
    for number, corpus in enumerate(corpora):
        request = Request(languages, corpus.columns, corpus.member, data.encoding)
        yield from read_corpus(corpus_paths(corpus, data), request, number)


def _hold_out(rows: Sequence[Row]) -> tuple[list[Row], list[Pair]]:
    """Split by source sentence, so that validation holds nothing that training has seen.

    The seed is fixed: runs with different training seeds stay comparable.
    """
    sources = list(dict.fromkeys(row.source for row in rows))
    if len(sources) < 2:
        raise UserError(
            "data.train has only one source sentence, so none can be held out for validation. "
            "Add more pairs, or give data.valid."
        )
    count = min(MAX_HELD_OUT, max(1, round(HELD_OUT_SHARE * len(sources))))
    held_out = set(random.Random(0).sample(sources, count))
    return (
        [row for row in rows if row.source not in held_out],
        [Pair(row.source, row.target) for row in rows if row.source in held_out],
    )


def _fingerprint(lines: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for line in lines:
        digest.update(f"{line}\n".encode())
    return digest.hexdigest()
