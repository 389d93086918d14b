"""N-best lists as JSON Lines: one object for each source, written by `translate` and reranked by `score`."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from s2s_cli.decoding.translator import Translation, Translator
from s2s_cli.errors import UserError
from s2s_cli.lines import read_lines


def json_line(source: str, translations: Sequence[Translation], more: Mapping[str, object] = {}) -> str:
    """JSON has no infinity, so the numbers of an impossible translation are null."""
    hypotheses = [
        {
            "text": each.text,
            "score": _finite(each.score),
            "log_probability": _finite(each.log_probability),
            "tokens": each.tokens,
        }
        for each in translations
    ]
    best = hypotheses[0]
    record = {"source": source, "translation": best["text"], "score": best["score"], "hypotheses": hypotheses, **more}
    # Some readers of lines also split at these three.
    return json.dumps(record, ensure_ascii=False).translate({code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)})


def _finite(number: float) -> float | None:
    return round(number, 5) if math.isfinite(number) else None


def rerank(
    translator: Translator, file: Path, encoding: str, weight: float, length_penalty: float
) -> Iterator[tuple[str, list[Translation]]]:
    """Each source with its hypotheses, best first by `weight` times this model's score plus the rest of their own."""
    from pydantic import BaseModel, Field, ValidationError

    class Candidate(BaseModel):
        text: str
        score: float | None = Field(None, allow_inf_nan=False)

    class NBestList(BaseModel):
        source: str
        hypotheses: list[Candidate] = Field(min_length=1)

    lists = []
    for number, line in enumerate(read_lines(file, encoding), 1):
        if not line.strip():
            continue
        try:
            lists.append(NBestList.model_validate_json(line))
        except ValidationError as error:
            first = error.errors()[0]
            cause = ": ".join([*map(str, first["loc"]), first["msg"]])
            raise UserError(
                f'{file}, line {number}: {cause}. Each line must be like {{"source": "...", "hypotheses": '
                '[{"text": "..."}]}, as s2s translate --n-best writes it.'
            ) from error
        if weight < 1 and any(candidate.score is None for candidate in lists[-1].hypotheses):
            raise UserError(f"{file}, line {number}: a hypothesis has no score to combine with. Leave out --weight.")

    sources = [each.source for each in lists for _ in each.hypotheses]
    targets = [candidate.text for each in lists for candidate in each.hypotheses]
    scored = iter(translator.score(sources, targets, length_penalty))
    for each in lists:
        combined = [
            ours._replace(score=(weight and weight * ours.score) + (1 - weight) * (theirs.score or 0))
            for theirs, ours in zip(each.hypotheses, islice(scored, len(each.hypotheses)), strict=True)
        ]
        yield each.source, sorted(combined, key=lambda translation: -translation.score)
