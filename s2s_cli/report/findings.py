"""What a report says of one run."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from sacrebleu.metrics.chrf import CHRF

from s2s_cli.corpus.rows import FAULTS
from s2s_cli.decoding.alignment import Aligner, Attention, has_attention
from s2s_cli.decoding.translator import Decoding, Translation, Translator
from s2s_cli.evaluation.metrics import Scorer, Scores
from s2s_cli.evaluation.references import TestSet
from s2s_cli.storage.model_folder import Description
from s2s_cli.storage.run_folder import RunFolder

EXAMPLES = 5
DROPPED_EXAMPLES = 3
MAP_TOKENS = range(9, 17)  # of a sentence whose attention is worth a picture
MAPS = 2


class Example(NamedTuple):
    chrf: float
    source: str
    reference: str
    translation: str


@dataclass(frozen=True)
class Findings:
    name: str
    description: Description
    events: list[dict[str, Any]]
    scores: Scores
    by_length: list[tuple[int, float]]
    best: list[Example]
    worst: list[Example]
    maps: list[Attention]
    dropped: list[tuple[str, int, list[dict[str, Any]]]]  # a reason, its count and its first pairs

    @classmethod
    def of(cls, model: Path, beam: int) -> Findings:
        run, test, translator = RunFolder(model.resolve().parent), TestSet.of_run(model), Translator.load(model)
        found = [best for best, *_ in translator.stream(test.sources, Decoding(beam))]
        texts, references, chrf = [each.text for each in found], test.references[0], CHRF()
        examples = sorted(
            Example(chrf.sentence_score(text, [reference]).score, source, reference, text)
            for source, reference, text in dict.fromkeys(zip(test.sources, references, texts, strict=True))
            if source and reference
        )
        scorer = Scorer(test.references, translator.description.bleu_tokenizer)
        return cls(
            name=run.path.name,
            description=translator.description,
            events=list(_records(run.log)),
            scores=scorer.scores(texts),
            by_length=[(group.median, group.bleu) for group in scorer.by_length(test.sources, texts)],
            best=sorted(examples, key=lambda each: (-round(each.chrf), -len(each.source)))[:EXAMPLES],
            worst=examples[:EXAMPLES],
            maps=_maps(translator, found),
            dropped=_dropped(run),
        )

    def of_kind(self, kind: str) -> list[dict[str, Any]]:
        """After a crash some steps are logged twice, and the later record counts."""
        by_step = {event["step"]: event for event in self.events if event["event"] == kind}
        return [by_step[step] for step in sorted(by_step)]


def _maps(translator: Translator, found: Sequence[Translation]) -> list[Attention]:
    if not has_attention(translator.folder):
        return []
    parts = [part for translation in found for part in translation.parts]
    parts.sort(key=lambda part: len(part[0].ids) not in MAP_TOKENS)  # by the source, so that runs show the same ones
    aligner = Aligner(translator.folder)
    return [aligner.attention(*part) for part in parts[:MAPS]]


def _dropped(run: RunFolder) -> list[tuple[str, int, list[dict[str, Any]]]]:
    counts, first = Counter[str](), {fault: list[dict[str, Any]]() for fault in FAULTS}
    for pair in _records(run.dropped):
        counts[pair["reason"]] += 1
        if counts[pair["reason"]] <= DROPPED_EXAMPLES:
            first[pair["reason"]].append(pair)
    return [(FAULTS[fault], count, first[fault]) for fault, count in counts.most_common()]


def _records(file: Path) -> Iterator[dict[str, Any]]:
    if file.exists():
        with file.open("rb") as lines:
            for line in lines:
                with suppress(ValueError):  # a crash may have cut it
                    yield json.loads(line)
