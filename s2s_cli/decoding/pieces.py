"""From a line of text to the pieces that a model is given, one search each."""

from collections.abc import Iterator
from typing import NamedTuple

from s2s_cli.errors import UserError
from s2s_cli.storage.model_folder import ModelFolder
from s2s_cli.text.masking import Masked, mask, mask_pair
from s2s_cli.text.normalize import normalize, normalize_source
from s2s_cli.text.protection import Protection, lost_numbers
from s2s_cli.text.sentences import cut_in_two, split_sentences
from s2s_cli.text.spacing import set_off
from s2s_cli.text.spans import Span

MAX_LINE_CHARACTERS = 100_000


class Piece(NamedTuple):
    """A sentence, or a part of one that is longer than any that training saw."""

    sentence: str
    masked: Masked
    ids: list[int]  # none if there is nothing to translate


class Reader:
    """Reads text as a model's training did."""

    def __init__(self, folder: ModelFolder) -> None:
        self._description, self._tokenizers = folder.description, folder.tokenizers
        self._protection = Protection(folder.description.copying_exceptions)

    def pieces(self, line: str, whole: bool) -> list[Piece]:
        """Between equal languages, as in chat, a line is one message."""
        if len(line) > MAX_LINE_CHARACTERS:
            raise UserError(f"A line is longer than the limit of {MAX_LINE_CHARACTERS:,} characters. Divide it.")
        line, language = normalize_source(line), self._description.source_lang
        whole = whole or language == self._description.target_lang
        sentences = [line] if whole else split_sentences(line, language, self._protection.spans(line))
        return [piece for sentence in sentences for piece in self._fitting(sentence)]

    def with_numbers_masked(self, piece: Piece, translation: str) -> Piece | None:
        """The piece to translate instead, if this translation has lost a number."""
        spans = self._protection.spans(piece.sentence)
        numbers = self._protection.numbers(piece.sentence, spans)
        if numbers and lost_numbers(numbers, translation):
            return self._piece(piece.sentence, sorted(spans + numbers))
        return None

    def pair(self, source: str, target: str) -> tuple[list[int], list[int]]:
        source = normalize_source(source)
        source, target = mask_pair(source, normalize(target), self._protection.spans(source))
        return self._encode(source), self._tokenizers.target.encode([target])[0]

    def _fitting(self, sentence: str) -> Iterator[Piece]:
        spans = self._protection.spans(sentence)
        piece = self._piece(sentence, spans)
        # A tokenizer may make one <UNK> of any number of marks.
        size = max(len(piece.ids), len(piece.masked.spans))
        if size > self._description.max_length and all(halves := cut_in_two(sentence, spans)):
            for half in halves:
                yield from self._fitting(half)
        else:
            yield piece

    def _piece(self, sentence: str, spans: list[Span]) -> Piece:
        masked = mask(sentence, spans)
        return Piece(sentence, masked, self._encode(masked.text) if masked.has_words else [])

    def _encode(self, text: str) -> list[int]:
        return self._tokenizers.source.encode([set_off(self._description.lone_marks, text)])[0]
