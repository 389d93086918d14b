"""`s2s vocab`: a vocabulary's size, coverage and sample segmentations."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from s2s_cli.config.schema import Config
from s2s_cli.cores import allowed_cores
from s2s_cli.corpus.splits import load_splits
from s2s_cli.errors import UserError
from s2s_cli.storage.model_folder import save_tokenizers
from s2s_cli.text.tokenizer import UNK, Tokenizer
from s2s_cli.text.vocabulary import build_tokenizers
from s2s_cli.training.preparation import Lessons

SAMPLES = 3


def vocabulary_report(config: Config, output: Path | None) -> str:
    """Build the tokenizers, save them in `output` if given, and describe them."""
    if output and any(output.glob("*")):
        raise UserError(f"{output} is not empty. Choose another --output.")
    splits = load_splits(config.data)
    lessons, threads = Lessons.of(splits.train, config.data.protect), config.training.threads or allowed_cores()
    tokenizers = build_tokenizers(config.tokenizer, lessons.sources, lessons.targets, threads)
    if output:
        save_tokenizers(output, tokenizers)

    lines = []
    sides = (f"Source ({config.data.source_lang})", f"Target ({config.data.target_lang})")
    for side, (title, tokenizer) in enumerate(zip(sides, tokenizers, strict=True)):
        train, valid = [row[:2][side] for row in splits.train], [pair[side] for pair in splits.valid if pair[side]]
        lines.append(f"{title}: {'joint ' * tokenizers.joint}{tokenizer.kind} vocabulary, size {len(tokenizer):,}")
        lines += _describe(tokenizer, train, valid, threads)
    return "\n".join(lines)


def _describe(tokenizer: Tokenizer, train: Sequence[str], valid: Sequence[str], threads: int) -> Iterator[str]:
    for name, sentences in (("training", train), ("validation", valid)):
        if encoded := tokenizer.encode(sentences, threads):
            tokens, unknown = sum(map(len, encoded)), sum(ids.count(UNK) for ids in encoded)
            coverage, length = 1 - unknown / tokens, tokens / len(encoded)
            yield f"  {name}: coverage {coverage:.2%} of {tokens:,} tokens, {length:.1f} a sentence"
    for ids in tokenizer.encode(valid[:SAMPLES]):
        yield "    " + " ".join(map(tokenizer.token, ids))
