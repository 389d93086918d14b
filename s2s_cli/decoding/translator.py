"""Text in, text out: the one way to translate, for the command line, evaluation and validation."""

import logging
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from s2s_cli.decoding.engine import Engine, Ensemble
from s2s_cli.decoding.runtime import DEFAULT_RUNTIME, Runtime
from s2s_cli.decoding.search import Hypothesis, force, normalized, search, seeded_sampler
from s2s_cli.errors import UserError
from s2s_cli.storage.model_folder import ModelFolder
from s2s_cli.text.normalize import normalize, normalize_source
from s2s_cli.text.spacing import set_off

log = logging.getLogger(__name__)

MAX_SENTENCE_CHARACTERS = 100_000
MAX_SCORED_TOKENS = 2000
LENGTH_ALLOWANCE = 10  # tokens that any translation may have beyond the model's length ratio

T = TypeVar("T")


@dataclass(frozen=True)
class Decoding:
    """How to search. With a `temperature`, the `width` hypotheses are samples and not a beam."""

    width: int = 1
    length_penalty: float = 1.0
    temperature: float | None = None
    seed: int = 1


GREEDY = Decoding()


class Translation(NamedTuple):
    text: str
    log_probability: float
    tokens: int  # without <END>
    score: float


class Piece(NamedTuple):
    """What one search translates: a line, or a part of one that is longer than any that training saw."""

    line: int
    number: int
    sample: int
    ids: list[int]


class Translator:
    def __init__(self, folder: ModelFolder, engine: Engine[Any]) -> None:
        self.description = folder.description
        self.searched_again = 0  # sentences that met their length cap
        self._tokenizers = folder.tokenizers
        self._engine = engine

    @classmethod
    def load(cls, paths: Sequence[Path], runtime: Runtime = DEFAULT_RUNTIME) -> "Translator":
        """Open a model folder, or several as an ensemble. On the CPU this does not import torch."""
        first, *others = folders = [ModelFolder.open(path) for path in paths]
        for other in others:
            if other.description.tokenizers != first.description.tokenizers:
                raise UserError(
                    f"{first.path} and {other.path} have different vocabularies, so they make no ensemble. "
                    "Train its models on the same data with the same tokenizer settings."
                )
        engines = [runtime.engine(folder) for folder in folders]
        return cls(first, Ensemble(engines) if others else engines[0])

    def translate(self, lines: Sequence[str], decoding: Decoding = GREEDY) -> list[str]:
        """One translation for each line, in order. A blank line gives an empty one."""
        return [best.text for best, *_ in self.hypotheses(lines, decoding)]

    def hypotheses(self, lines: Sequence[str], decoding: Decoding, first_line: int = 0) -> list[list[Translation]]:
        """Each line's translations, best first. A line's number, counted from `first_line`, seeds its samples."""
        samples, beam = (decoding.width, 1) if decoding.temperature else (1, decoding.width)
        pieces = [
            Piece(line, number, sample, ids)
            for line, source in enumerate(self._encode_sources(lines), first_line)
            for number, ids in enumerate(_split_evenly(source, self.description.max_length))
            for sample in range(samples)
        ]
        found: list[dict[int, list[Hypothesis]]] = [{} for _ in lines]
        for piece, best in zip(pieces, self._search(pieces, decoding, beam), strict=True):
            found[piece.line - first_line].setdefault(piece.number, []).extend(best)
        return [self._joined(list(parts.values()), decoding) for parts in found]

    def score(self, sources: Sequence[str], targets: Sequence[str], length_penalty: float = 1.0) -> list[Translation]:
        """Each target with its log p(target | source). A blank source can only give a blank target."""
        source_ids = self._encode_sources(sources)
        target_ids = self._tokenizers.target.encode([normalize(target) for target in targets])
        lengths = [max(len(s), len(t)) if s else 0 for s, t in zip(source_ids, target_ids, strict=True)]
        if max(lengths, default=0) > MAX_SCORED_TOKENS:
            start = sources[lengths.index(max(lengths))][:40]
            raise UserError(f"The pair that starts '{start}' is over the limit of {MAX_SCORED_TOKENS:,} tokens a side.")
        totals = self._in_batches(
            lambda rows: force(self._engine, [source_ids[row] for row in rows], [target_ids[row] for row in rows]),
            lengths,
        )
        results = []
        for row, (text, ids) in enumerate(zip(targets, target_ids, strict=True)):
            total = totals.get(row, -math.inf if ids else 0.0)
            results.append(Translation(text, total, len(ids), normalized(total, len(ids), length_penalty)))
        return results

    def report(self) -> None:
        if self.searched_again:
            log.info(f"{self.searched_again:,} translations met their length cap and were redone without repetition.")

    def _encode_sources(self, lines: Sequence[str]) -> list[list[int]]:
        marks = self.description.lone_marks
        return self._tokenizers.source.encode([set_off(marks, normalize_source(line)) for line in lines])

    def _search(self, pieces: Sequence[Piece], decoding: Decoding, beam: int) -> list[list[Hypothesis]]:
        limits = [round(self.description.length_ratio * len(piece.ids)) + LENGTH_ALLOWANCE for piece in pieces]

        def search_rows(rows: list[int], block_repeats: bool = False) -> list[list[Hypothesis]]:
            caps, sampler = [limits[row] for row in rows], None
            if decoding.temperature:
                sampler = seeded_sampler(
                    [(decoding.seed, *pieces[row][:3]) for row in rows], caps, decoding.temperature
                )
            return search(
                self._engine,
                [pieces[row].ids for row in rows],
                caps,
                beam=beam,
                length_penalty=decoding.length_penalty,
                block_repeats=block_repeats,
                sampler=sampler,
            )

        sizes = [len(piece.ids) * beam for piece in pieces]
        found = self._in_batches(search_rows, sizes)
        capped = [size if len(found[row][0].tokens) == limits[row] else 0 for row, size in enumerate(sizes)]
        again = self._in_batches(lambda rows: search_rows(rows, block_repeats=True), capped)
        self.searched_again += len(again)
        return [again.get(row, found[row]) for row in range(len(pieces))]

    def _joined(self, pieces: Sequence[Sequence[Hypothesis]], decoding: Decoding) -> list[Translation]:
        """A line's k-th translation is made of the k-th hypothesis of each of its pieces."""
        translations = []
        for parts in zip(*pieces, strict=False):
            ids = [token for part in parts for token in part.tokens]
            total = sum(part.log_probability for part in parts)
            text = normalize(self._tokenizers.target.decode(ids))
            translations.append(
                Translation(text, total, len(ids), normalized(total, len(ids), decoding.length_penalty))
            )
        translations.sort(key=lambda translation: -translation.score)
        if not decoding.temperature:  # a beam can reach one text by several segmentations
            distinct: dict[str, Translation] = {}
            translations = [each for each in translations if distinct.setdefault(each.text, each) is each]
        return translations or [Translation("", 0.0, 0, 0.0)]

    def _in_batches(self, work: Callable[[list[int]], Sequence[T]], sizes: Sequence[int]) -> dict[int, T]:
        """`work`'s result for each row whose size is not zero. Large rows go first, so workers finish together."""
        rows = sorted((row for row, size in enumerate(sizes) if size), key=lambda row: -sizes[row])
        batches, start = [], 0
        while start < len(rows):
            batches.append(rows[start : start + max(1, self._engine.batch_tokens // sizes[rows[start]])])
            start += len(batches[-1])
        if min(len(batches), self._engine.workers) > 1:
            with ThreadPoolExecutor(self._engine.workers) as pool:
                results = list(pool.map(work, batches))
        else:
            results = [work(batch) for batch in batches]
        return dict(zip(rows, (result for batch in results for result in batch), strict=True))


def _split_evenly(ids: list[int], longest: int) -> list[list[int]]:
    count = math.ceil(len(ids) / longest)
    return [ids[len(ids) * number // count : len(ids) * (number + 1) // count] for number in range(count)]
