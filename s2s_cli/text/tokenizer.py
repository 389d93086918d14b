"""Tokenizers: normalised sentences to ids and back."""

import json
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import sentencepiece

PAD, UNK, START, END = range(4)
SPECIAL_TOKENS = ("<PAD>", "<UNK>", "<START>", "<END>")
SPACE_MARK = "▁"


class Tokenizer(Protocol):
    kind: str

    def __len__(self) -> int: ...

    def encode(self, sentences: Sequence[str], threads: int = 1) -> list[list[int]]: ...

    def decode(self, ids: Sequence[int]) -> str: ...

    def token(self, token_id: int) -> str:
        """A token as shown to people, with ▁ for a space."""

    def serialize(self) -> bytes: ...


class Tokenizers(NamedTuple):
    """With a joint vocabulary, both sides are the same object."""

    source: Tokenizer
    target: Tokenizer

    @property
    def joint(self) -> bool:
        return self.source is self.target

    def files(self) -> dict[str, Tokenizer]:
        """Each distinct tokenizer by the name of its file, the source's first."""
        sides = {"joint": self.source} if self.joint else self._asdict()
        return {
            f"{side}.{'spm' if isinstance(tokenizer, Subwords) else 'json'}": tokenizer
            for side, tokenizer in sides.items()
        }


class Subwords:
    """A SentencePiece model, BPE or unigram."""

    def __init__(self, kind: str, model: bytes) -> None:
        self.kind = kind
        self._model = model
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)

    def __len__(self) -> int:
        return len(self._processor)

    def encode(self, sentences: Sequence[str], threads: int = 1) -> list[list[int]]:
        if threads == 1:  # a list would start a thread, which takes as long as fifty sentences
            return [self._processor.encode(escape(sentence)) for sentence in sentences]
        ids: list[list[int]] = self._processor.encode([escape(each) for each in sentences], num_threads=threads)
        return ids

    def decode(self, ids: Sequence[int]) -> str:
        return _unescape(self._processor.decode(list(ids))) if ids else ""

    def token(self, token_id: int) -> str:
        return str(self._processor.id_to_piece(token_id))

    def serialize(self) -> bytes:
        return self._model


def escape(sentence: str) -> str:
    """SentencePiece keeps ▁ and ▅ for itself. Two noncharacters, which `normalize` removes, stand in for them."""
    return sentence.replace("▁", "\ufdd0").replace("▅", "\ufdd1")


def _unescape(sentence: str) -> str:
    return sentence.replace("\ufdd0", "▁").replace("\ufdd1", "▅")


class Lexicon:
    """A plain list of words or characters."""

    def __init__(self, kind: str, tokens: Sequence[str]) -> None:
        self.kind = kind
        self._tokens = [*SPECIAL_TOKENS, *tokens]
        self._ids = {token: token_id for token_id, token in enumerate(tokens, len(SPECIAL_TOKENS))}

    def __len__(self) -> int:
        return len(self._tokens)

    def encode(self, sentences: Sequence[str], threads: int = 1) -> list[list[int]]:
        return [[self._ids.get(token, UNK) for token in split(self.kind, text)] for text in sentences]

    def decode(self, ids: Sequence[int]) -> str:
        return "".join(self._tokens[token_id] for token_id in ids).strip()

    def token(self, token_id: int) -> str:
        return self._tokens[token_id].replace(" ", SPACE_MARK)

    def serialize(self) -> bytes:
        return json.dumps(self._tokens[len(SPECIAL_TOKENS) :], ensure_ascii=False, indent=0).encode()


# Scripts written without spaces have no words to find, so each of their characters stands alone.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
WORD = rf"(?s) ?(?:[^\W{UNSPACED}]+|.)"


def split(kind: str, sentence: str) -> list[str]:
    """Characters, or words and punctuation marks with the space before them, so that joining undoes it."""
    if kind == "char" or not sentence:
        return list(sentence)
    import regex

    return list(regex.findall(WORD, " " + sentence))


def load_tokenizer(kind: str, serialized: bytes) -> Tokenizer:
    return Lexicon(kind, json.loads(serialized)) if kind in ("word", "char") else Subwords(kind, serialized)
