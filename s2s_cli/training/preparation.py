"""From a config's files to the examples that training sees. Nothing here needs torch."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from s2s_cli.config.schema import Config
from s2s_cli.corpus.rows import Pair, Row
from s2s_cli.corpus.splits import Splits
from s2s_cli.decoding.translator import LENGTH_ALLOWANCE
from s2s_cli.errors import UserError
from s2s_cli.text.drills import make_drills
from s2s_cli.text.masking import SLOTS, mask_pair
from s2s_cli.text.protection import Protection, learn_exceptions
from s2s_cli.text.spacing import find_lone_marks
from s2s_cli.text.spans import find_spans
from s2s_cli.text.tokenizer import UNK, Tokenizers
from s2s_cli.text.vocabulary import build_tokenizers
from s2s_cli.training.batches import Corpus, Sequences

MAX_VALIDATION_PAIRS = 2000
SAMPLE_PAIRS = 50_000  # from which a corpus's habits are learnt
SAMPLE_CHARACTERS = 5000  # the most in such a pair
CHUNK_PAIRS = 10_000  # that are Python lists of ids at one time
LEAST_MAX_LENGTH = 50  # tokens that a model is trusted with, however short its corpus's sentences


@dataclass(frozen=True)
class Facts:
    """What is known of the data beside its ids. It is plain, to be kept as JSON."""

    fingerprints: dict[str, str]
    pairs: int  # real ones, in training
    dropped: dict[str, int]  # by fault
    overlap: dict[str, int]
    first_pairs: Sequence[Sequence[str]]
    held_out: dict[str, Sequence[Sequence[str]]]  # the whole validation and test sets
    valid_pairs: Sequence[Sequence[str]]  # those of `Prepared.valid`
    description: dict[str, Any]  # the fields of a model's description that the data decides


@dataclass(frozen=True)
class Prepared:
    tokenizers: Tokenizers
    train: Corpus  # the real pairs, then the drills
    valid: Corpus
    facts: Facts


@dataclass(frozen=True)
class Lessons:
    """The training text as a model sees it."""

    exceptions: list[str] | None
    sources: list[str]
    targets: list[str]

    @classmethod
    def of(cls, rows: Sequence[Row], protect: bool) -> Lessons:
        if not protect:
            return cls.masked(rows, None)
        drawn = random.Random(0).sample(rows, min(len(rows), SAMPLE_PAIRS))
        sample = [row[:2] for row in drawn if len(row.source) + len(row.target) <= SAMPLE_CHARACTERS]
        drills = make_drills([pair for pair in sample if not find_spans(pair[0])], len(rows))
        return cls.masked(chain(rows, map(Pair._make, drills)), learn_exceptions(sample))

    @classmethod
    def masked(cls, pairs: Iterable[Row | Pair], exceptions: list[str] | None) -> Lessons:
        lessons, protection = cls(exceptions, [], []), Protection(exceptions)
        for pair in pairs:
            spans = protection.spans(pair.source)
            source, target = mask_pair(pair.source, pair.target, spans) if spans else pair[:2]
            lessons.sources.append(source)
            lessons.targets.append(target)
        return lessons


def prepare(config: Config, splits: Splits, tokenizers: Tokenizers | None, threads: int) -> tuple[Prepared, list[Row]]:
    """The data, with these tokenizers or new ones, and the rows that were dropped."""
    rows, max_length = splits.train, config.data.max_length
    inherits_no_marks = config.training.init_from and tokenizers and tokenizers.target.encode([SLOTS[0]])[0][-1] == UNK
    lessons = Lessons.of(rows, config.data.protect and not inherits_no_marks)
    tokenizers = tokenizers or build_tokenizers(config.tokenizer, lessons.sources, lessons.targets, threads)
    weights = np.ones(len(lessons.sources), np.float32)
    weights[: len(rows)] = np.array([corpus.weight for corpus in config.data.train])[[row.corpus for row in rows]]
    train, fits = _encode(lessons, weights, tokenizers, max_length, threads, "data.train")
    too_long = [row._replace(fault="too_long") for row in compress(rows, ~fits)]
    dropped = sorted(splits.dropped + too_long, key=lambda row: (row.corpus, row.line))

    candidates: Sequence[Pair] = splits.valid
    if len(candidates) > MAX_VALIDATION_PAIRS:
        candidates = random.Random(0).sample(candidates, MAX_VALIDATION_PAIRS)
    held_out = Lessons.masked(candidates, lessons.exceptions)
    valid, usable = _encode(
        held_out, np.ones(len(candidates), np.float32), tokenizers, max_length, threads, "data.valid"
    )

    # Target tokens for each source token that suffice for nearly every training pair.
    ratios = (train.targets.lengths + 2 - LENGTH_ALLOWANCE) / train.sources.lengths
    facts = Facts(
        fingerprints=splits.fingerprints,
        pairs=len(rows) - len(too_long),
        dropped=dict(Counter(row.fault for row in dropped)),
        overlap=splits.overlap(),
        first_pairs=[row[:2] for row in compress(rows[:1000], fits)][:3],
        held_out={"valid": splits.valid, "test": splits.test},
        valid_pairs=list(compress(candidates, usable)),
        description={
            "length_ratio": round(max(2.0, float(np.quantile(ratios, 0.999))), 2),
            "max_length": min(max_length, max(LEAST_MAX_LENGTH, int(train.sources.lengths.max()))),
            "lone_marks": find_lone_marks(lessons.sources),
            "copying_exceptions": lessons.exceptions,
        },
    )
    return Prepared(tokenizers, train, valid, facts), dropped


def _encode(
    text: Lessons, weights: NDArray[np.float32], tokenizers: Tokenizers, max_length: int, threads: int, key: str
) -> tuple[Corpus, NDArray[np.bool]]:
    """The pairs that have between 1 and `max_length` tokens on each side, and which those are."""
    sources, targets = (
        Sequences.concatenated(
            [
                Sequences.of(tokenizer.encode(sentences[start : start + CHUNK_PAIRS], threads), len(tokenizer))
                for start in range(0, len(sentences) + 1, CHUNK_PAIRS)
            ]
        )
        for tokenizer, sentences in zip(tokenizers, (text.sources, text.targets), strict=True)
    )
    lengths = np.stack([sources.lengths, targets.lengths])
    fits = (lengths.min(0) > 0) & (lengths.max(0) <= max_length)
    if not fits.any():
        raise UserError(
            f"{key} has no pair with 1 to {max_length} tokens on each side. Check its files, or raise data.max_length."
        )
    return Corpus(sources.selected(fits), targets.selected(fits), weights[fits]), fits
