"""How well a model keeps placeholders, tags and numbers, and what splitting lines into sentences does to its BLEU.

    python benchmarks/protection.py RUN [RUN ...]

Placeholders and tags are put into the test set as into the drills, on both sides, so that the reference shows where
each belongs. It prints one JSON line for each run.
"""

import json
import random
import re
import sys
from collections import Counter
from pathlib import Path
from unittest import mock

from s2s_cli import Translator
from s2s_cli.decoding.pieces import Reader
from s2s_cli.evaluation.metrics import Scorer
from s2s_cli.evaluation.references import TestSet
from s2s_cli.text import drills
from s2s_cli.text.protection import Protection, lost_numbers
from s2s_cli.text.spans import find_numbers, find_spans


def neighbours(sentence: str) -> dict[str, set[tuple[int, str]]]:
    """The word or mark on each side of each span."""
    tokens = ["", *re.findall(r"\{\d\}|</?t\d>|\w+|\S", sentence.lower()), ""]
    return {token: {(-1, tokens[at - 1]), (1, tokens[at + 1])} for at, token in enumerate(tokens) if find_spans(token)}


def spans(translator: Translator, pairs: list[tuple[str, str]]) -> dict[str, float]:
    with mock.patch.object(drills, "mask_pair", lambda source, target, *_, **__: (source, target)):
        sources, references = zip(*drills.make_drills(pairs, corpus_size=100 * len(pairs)), strict=True)
    outputs, counts = translator.translate(sources), Counter()
    for source, reference, output in zip(sources, references, outputs, strict=True):
        places = neighbours(output)
        for span, expected in neighbours(reference).items():
            counts.update(
                all=1, kept=output.count(span) == source.count(span), placed=bool(places.get(span, set()) & expected)
            )
    return {"spans": counts["all"], **{key: round(counts[key] / counts["all"], 3) for key in ("kept", "placed")}}


def numbers(sources: list[str], outputs: list[str], protection: Protection) -> float:
    found = [protection.numbers(source, []) for source in sources]
    return round(1 - sum(map(lost_numbers, found, outputs, strict=True)) / max(1, sum(map(len, found))), 3)


def measure(run: Path) -> dict[str, object]:
    translator, rng = Translator.load(run), random.Random(0)
    sources, (references,), _ = TestSet.of_run(translator.folder.path)
    bleu = Scorer([references], translator.description.bleu_tokenizer).bleu
    protection = Protection(translator.description.copying_exceptions)
    # Where the test set has few numbers, some are made up, and put before the last word of a sentence.
    numbered = [source for source in sources if find_numbers(source)]
    if len(numbered) < 100:
        numbered = [
            re.sub(r"(?= \S+$)", f" {rng.randrange(13, 10 ** rng.randint(2, 5))}", each) for each in sources[:500]
        ]
    with mock.patch.object(Reader, "with_numbers_masked", return_value=None):
        unaided, unaided_bleu = translator.translate(numbered), bleu(translator.translate(sources))
    threes = [[" ".join(lines[at : at + 3]) for at in range(0, len(lines), 3)] for lines in (sources, references)]
    paragraph_bleu = Scorer([threes[1]], translator.description.bleu_tokenizer).bleu
    return {
        "run": run.name,
        **spans(translator, list(zip(sources, references, strict=True))),
        "numbers_kept": numbers(numbered, translator.translate(numbered), protection),
        "numbers_kept_unaided": numbers(numbered, unaided, protection),
        "bleu": round(bleu(translator.translate(sources)), 2),
        "bleu_numbers_unaided": round(unaided_bleu, 2),
        "bleu_whole_lines": round(bleu(translator.translate(sources, whole_lines=True)), 2),
        "paragraphs": [
            round(paragraph_bleu(translator.translate(threes[0], whole_lines=each)), 1) for each in (False, True)
        ],
    }


if __name__ == "__main__":
    for name in sys.argv[1:]:
        print(json.dumps(measure(Path(name))), flush=True)
