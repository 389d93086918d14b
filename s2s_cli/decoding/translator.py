"""Text in, text out: the one way to translate, for the command line, evaluation and validation."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

from s2s_cli.decoding.engine import Engine, Ensemble
from s2s_cli.decoding.pieces import Piece, Reader
from s2s_cli.decoding.runtime import Precision, open_engine
from s2s_cli.decoding.search import Hypothesis, force, normalized, search, seeded_sampler
from s2s_cli.errors import UserError
from s2s_cli.storage.discovery import Location, find_models
from s2s_cli.storage.model_folder import ModelFolder
from s2s_cli.text.normalize import normalize
from s2s_cli.text.sentences import join_sentences

log = logging.getLogger(__name__)

MAX_HYPOTHESES = 1000
HYPOTHESES_AT_ONCE = 10_000
MAX_SCORED_TOKENS = 2000
LEAST_SIZE = 12  # tokens that a sentence counts as in a batch: its logits and cache take room however short it is
LENGTH_ALLOWANCE = 10  # tokens that any translation may have beyond the model's length ratio


@dataclass(frozen=True)
class Decoding:
    """How to search. With a `temperature`, the `width` hypotheses are samples and not a beam."""

    width: int = 1
    length_penalty: float = 1.0
    temperature: float | None = None
    seed: int = 1
    whole_lines: bool = False  # and not sentence by sentence
    scored: bool = True  # if not, scores may be NaN

    def __post_init__(self) -> None:
        if not 1 <= self.width <= MAX_HYPOTHESES:
            raise UserError(f"A beam or a list has from 1 to {MAX_HYPOTHESES:,} hypotheses, not {self.width}.")


class Translation(NamedTuple):
    text: str
    log_probability: float
    tokens: int  # without <END>
    score: float
    parts: Sequence[tuple[Piece, list[int]]] = ()  # each piece of the source, and the tokens that it became


class Task(NamedTuple):
    """One search."""

    line: int
    number: int  # of the piece in its line
    sample: int
    piece: Piece


class Translator:
    """Any number of threads may share one."""

    def __init__(self, folder: ModelFolder, engine: Engine[Any]) -> None:
        self.folder, self.description = folder, folder.description
        self.searched_again = 0  # sentences that met their length cap
        self._tokenizers = folder.tokenizers
        self._reader = Reader(folder)
        self._engine = engine

    @classmethod
    def load(
        cls,
        model: Location | Sequence[Location] | None = None,
        *,
        device: str = "cpu",
        precision: Precision | None = None,
        threads: int | None = None,
    ) -> Translator:
        """Open a run or its model folder, or several as an ensemble. On the CPU this does not import torch.

        The arguments are the options of `s2s translate`, and have its defaults.
        """
        first, *others = folders = [ModelFolder.open(path) for path in find_models(model)]
        for other in others:
            if other.description.tokenizers != first.description.tokenizers:
                raise UserError(
                    f"{first.path} and {other.path} have different vocabularies, so they make no ensemble. "
                    "Train its models on the same data with the same tokenizer settings."
                )
        engines = [open_engine(folder, device, precision, threads) for folder in folders]
        return cls(first, Ensemble(engines) if others else engines[0])

    def translate(
        self, lines: Iterable[str], *, beam: int = 1, length_penalty: float = 1.0, whole_lines: bool = False
    ) -> list[str]:
        """One translation for each line, in order. A blank line gives an empty one."""
        if isinstance(lines, str):
            raise TypeError("translate takes a list of lines. For one text, pass [text].")
        return self.texts(lines, Decoding(beam, length_penalty, whole_lines=whole_lines))

    def texts(self, lines: Iterable[str], decoding: Decoding) -> list[str]:
        """Each line's best translation."""
        return [best.text for best, *_ in self.stream(lines, replace(decoding, scored=False))]

    def stream(self, lines: Iterable[str], decoding: Decoding, first_line: int = 0) -> Iterator[list[Translation]]:
        """`hypotheses`, for so many lines at a time that memory stays flat."""
        lines, most = iter(lines), HYPOTHESES_AT_ONCE // decoding.width
        while some := list(islice(lines, most)):
            yield from self.hypotheses(some, decoding, first_line)
            first_line += len(some)

    def hypotheses(self, lines: Sequence[str], decoding: Decoding, first_line: int = 0) -> list[list[Translation]]:
        """Each line's translations, best first. A line's number, counted from `first_line`, seeds its samples."""
        tasks = [
            Task(line, number, sample, piece)
            for line, text in enumerate(lines, first_line)
            for number, piece in enumerate(self._reader.pieces(text, decoding.whole_lines))
            for sample in range(decoding.width if decoding.temperature else 1)
        ]
        results = self._translate(tasks, decoding)
        again = {
            row: task._replace(piece=piece)
            for row, (task, (best, *_)) in enumerate(zip(tasks, results, strict=True))
            if (piece := self._reader.with_numbers_masked(task.piece, best.text))
        }
        for row, result in zip(again, self._translate(list(again.values()), decoding), strict=True):
            results[row] = result
        found: list[dict[int, list[Translation]]] = [{} for _ in lines]
        for task, result in zip(tasks, results, strict=True):
            found[task.line - first_line].setdefault(task.number, []).extend(result)
        return [_joined(list(pieces.values()), decoding) for pieces in found]

    def score(self, sources: Sequence[str], targets: Sequence[str], length_penalty: float = 1.0) -> list[Translation]:
        """Each target with its log p(target | source). A blank source can only give a blank target."""
        pairs = [self._reader.pair(source, target) for source, target in zip(sources, targets, strict=True)]
        source_ids, target_ids = ([pair[side] for pair in pairs] for side in (0, 1))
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

    def _translate(self, tasks: Sequence[Task], decoding: Decoding) -> list[list[Translation]]:
        def as_text(piece: Piece, found: Hypothesis) -> Translation:
            text = normalize(piece.masked.restore(self._tokenizers.target.decode(found.tokens)))
            return Translation(text, found.log_probability, len(found.tokens), found.score, [(piece, found.tokens)])

        found = self._search(tasks, decoding) if tasks else {}
        return [
            [as_text(task.piece, each) for each in found[row]]
            if row in found
            else [Translation(task.piece.sentence, 0.0, 0, 0.0)]
            for row, task in enumerate(tasks)
        ]

    def _search(self, tasks: Sequence[Task], decoding: Decoding) -> dict[int, list[Hypothesis]]:
        """The hypotheses of each task that has tokens."""
        sources, beam = [task.piece.ids for task in tasks], 1 if decoding.temperature else decoding.width
        limits = [round(self.description.length_ratio * len(ids)) + LENGTH_ALLOWANCE for ids in sources]

        def search_rows(rows: list[int], block_repeats: bool = False) -> list[list[Hypothesis]]:
            caps, sampler = [limits[row] for row in rows], None
            if decoding.temperature:
                sampler = seeded_sampler([(decoding.seed, *tasks[row][:3]) for row in rows], caps, decoding.temperature)
            return search(
                self._engine,
                [sources[row] for row in rows],
                caps,
                beam=beam,
                length_penalty=decoding.length_penalty,
                block_repeats=block_repeats,
                sampler=sampler,
                scored=decoding.scored or decoding.width > 1,
            )

        sizes = [len(ids) and max(len(ids), LEAST_SIZE) * beam for ids in sources]
        found = self._in_batches(search_rows, sizes)
        capped = [size if size and len(found[row][0].tokens) == limits[row] else 0 for row, size in enumerate(sizes)]
        again = self._in_batches(lambda rows: search_rows(rows, block_repeats=True), capped)
        self.searched_again += len(again)
        return found | again

    def _in_batches[T](self, work: Callable[[list[int]], Sequence[T]], sizes: Sequence[int]) -> dict[int, T]:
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


def _joined(pieces: Sequence[Sequence[Translation]], decoding: Decoding) -> list[Translation]:
    """A line's k-th translation is made of the k-th of each of its pieces, or of the last that one has."""
    translations = list(pieces[0])
    if len(pieces) > 1:
        translations = []
        for rank in range(max(map(len, pieces))):
            parts = [piece[min(rank, len(piece) - 1)] for piece in pieces]
            total, tokens = sum(part.log_probability for part in parts), sum(part.tokens for part in parts)
            text = join_sentences([part.text for part in parts])
            score = normalized(total, tokens, decoding.length_penalty)
            translations.append(
                Translation(text, total, tokens, score, [each for part in parts for each in part.parts])
            )
    translations.sort(key=lambda translation: -translation.score)
    if decoding.temperature and translations[0].text:
        return translations
    distinct: dict[str, Translation] = {}  # a beam can reach one text by several segmentations
    return [each for each in translations if distinct.setdefault(each.text, each) is each]
