"""Tells what became of the data: in a few lines before training, at length for `s2s inspect`, and pair by pair."""

import io
import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from s2s_cli.config.schema import Config, DataConfig
from s2s_cli.cores import allowed_cores
from s2s_cli.corpus.download import shown
from s2s_cli.corpus.rows import FAULTS, Row, shown_pair
from s2s_cli.corpus.splits import load_splits
from s2s_cli.training.preparation import Facts, prepare

EXAMPLES = 3  # of each fault
BARS = 10
BAR_WIDTH = 40


def summary(facts: Facts) -> Iterator[str]:
    yield f"Training on {facts.pairs:,} pairs; dropped {sum(facts.dropped.values()):,}{':' if facts.dropped else '.'}"
    yield from (f"  {facts.dropped[fault]:,} {phrase}" for fault, phrase in FAULTS.items() if fault in facts.dropped)
    yield "The first pairs:"
    yield from (f"  {shown_pair(*pair)}" for pair in facts.first_pairs)
    yield f"Validating on {len(facts.valid_pairs):,} of {len(facts.held_out['valid']):,} held-out pairs."
    for name, title in (("valid", "validation"), ("test", "test")):
        if shared := facts.overlap[name]:
            yield f"{shared:,} of {len(facts.held_out[name]):,} {title} sources also occur in training."


def dropped_lines(rows: Sequence[Row], data: DataConfig) -> bytes:
    """As JSON Lines, which no spreadsheet takes for formulas."""
    names, lines = _names(data), io.BytesIO()
    for source, target, line, fault, corpus in rows:
        fields = {"reason": fault, "file": names[corpus], "line": line, "source": source, "target": target}
        lines.write(f"{json.dumps(fields, ensure_ascii=False)}\n".encode())
    return lines.getvalue()


def inspect(config: Config) -> Iterator[str]:
    data, dropped = prepare(config, load_splits(config.data), None, config.training.threads or allowed_cores())
    yield from summary(data.facts)
    if not any(data.facts.overlap.values()):
        yield "No validation or test source occurs in training."
    names = _names(config.data)
    for fault, phrase in FAULTS.items():
        if rows := [row for row in dropped if row.fault == fault][:EXAMPLES]:
            yield f"\nDropped, {phrase}:"
            yield from (f"  {names[row.corpus]}, line {row.line}: {shown_pair(*row[:2])}" for row in rows)
    sides = {"Source": data.train.sources, "Target": data.train.targets}
    for (title, side), tokenizer in zip(sides.items(), data.tokenizers, strict=True):
        lengths = side.lengths[: data.facts.pairs]
        yield f"\n{title} lengths in {tokenizer.kind} tokens: median {np.median(lengths):.0f}, longest {lengths.max()}"
        yield from _histogram(lengths)


def _histogram(lengths: NDArray[Any]) -> Iterator[str]:
    step = -(-int(lengths.max()) // BARS)
    counts = np.bincount((lengths - 1) // step)
    for bar, count in enumerate(counts):
        bounds = f"{bar * step + 1}-{(bar + 1) * step}" if step > 1 else str(bar + 1)
        yield f"  {bounds:>9} {count:>9,} {'█' * -(-BAR_WIDTH * count // counts.max())}".rstrip()


def _names(data: DataConfig) -> list[str]:
    return [shown(corpus.files()[0][0]) for corpus in data.train]
