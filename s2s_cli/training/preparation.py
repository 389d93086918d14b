"""From pairs of sentences to the examples that training sees."""

import logging
import random
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from s2s_cli.config.schema import TokenizerConfig
from s2s_cli.corpus.reading import Pair
from s2s_cli.corpus.splits import Splits
from s2s_cli.decoding.translator import LENGTH_ALLOWANCE
from s2s_cli.errors import UserError
from s2s_cli.text.tokenizer import Tokenizers
from s2s_cli.text.vocabulary import build_tokenizers
from s2s_cli.training.batches import Examples

log = logging.getLogger(__name__)

MAX_VALIDATION_PAIRS = 2000


@dataclass(frozen=True)
class Prepared:
    train: Examples
    valid: Examples
    valid_pairs: list[Pair]
    dropped: dict[str, int]

    def length_ratio(self) -> float:
        """Target tokens for each source token that suffice for nearly every training pair, and at least 2."""
        beyond_allowance = self.train.targets.lengths - LENGTH_ALLOWANCE
        return round(max(2.0, float(np.quantile(beyond_allowance / self.train.sources.lengths, 0.999))), 2)


def learn_vocabulary(config: TokenizerConfig, splits: Splits) -> Tokenizers:
    return build_tokenizers(config, *zip(*splits.train, strict=True))


def prepare(splits: Splits, tokenizers: Tokenizers, max_length: int, threads: int) -> Prepared:
    train, kept = _encode(splits.train, tokenizers, max_length, threads, "data.train")
    candidates = splits.valid
    if len(candidates) > MAX_VALIDATION_PAIRS:
        candidates = random.Random(0).sample(candidates, MAX_VALIDATION_PAIRS)
    valid, valid_pairs = _encode(candidates, tokenizers, max_length, threads, "data.valid")
    dropped = {"empty": splits.dropped_empty, "too_long": len(splits.train) - len(kept)}

    log.info(
        f"Training on {len(train):,} pairs; dropped {dropped['empty']:,} with an empty side "
        f"and {dropped['too_long']:,} over {max_length} tokens long."
    )
    for source, target in kept[:3]:
        log.info(f"  {source}  →  {target}")
    log.info(f"Validating on {len(valid):,} of {len(splits.valid):,} held-out pairs.")
    return Prepared(train, valid, valid_pairs, dropped)


def _encode(
    pairs: Sequence[Pair], tokenizers: Tokenizers, max_length: int, threads: int, key: str
) -> tuple[Examples, list[Pair]]:
    """The pairs that have between 1 and `max_length` tokens on each side, as ids and as text."""
    sources = tokenizers.source.encode([pair.source for pair in pairs], threads)
    targets = tokenizers.target.encode([pair.target for pair in pairs], threads)
    rows = [row for row in range(len(pairs)) if all(0 < len(ids[row]) <= max_length for ids in (sources, targets))]
    if not rows:
        raise UserError(
            f"{key} has no pair with 1 to {max_length} tokens on each side. Check its files, or raise data.max_length."
        )
    return Examples.of([sources[row] for row in rows], [targets[row] for row in rows]), [pairs[row] for row in rows]
