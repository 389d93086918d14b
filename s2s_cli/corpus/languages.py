"""Recognises a corpus's two languages in the labels that files give them: en, EN-US, eng, English, Englisch."""

import re
from collections.abc import Sequence
from functools import cache, cached_property

from s2s_cli.errors import UserError
from s2s_cli.text.normalize import normalize

SIDE_WORDS = {"source": 0, "src": 0, "target": 1, "tgt": 1, "trg": 1}
# Words around a language's name in a header, as in "English sentence" or "text_de".
FILLER = re.compile(r"\(.*?\)|\b(text|sentence|segment|phrase|word|translation|lang|language)s?\b")
LONGEST_LABEL = 60


class Languages:
    def __init__(self, source: str, target: str) -> None:
        self.codes = source, target

    def __str__(self) -> str:
        return " and ".join(self.codes)

    def find(self, labels: Sequence[str]) -> tuple[list[int], list[int]]:
        """For each side, the places of the labels that name it best."""
        fits = [[self._fit(label, side) for label in labels] for side in (0, 1)]
        source, target = ([at for at, fit in enumerate(own) if fit and fit == max(own)] for own in fits)
        # In pt-BR to pt-PT, or en to en, a label may fit both sides.
        if source == target and len(source) > 1:
            return source[:1], source[1:]
        return source, target

    def reversed_in(self, name: str, source: str | None, target: str | None) -> bool:
        """Whether a file that declares these languages, or some of them, goes the other way."""
        labels = [(label, side) for side, label in enumerate((source, target)) if label]
        forward, backward = ([self._fit(label, side ^ flip) for label, side in labels] for flip in (0, 1))
        if not all(forward) and not all(backward):
            declared = " to ".join(label for label, _ in labels)
            raise UserError(f"{name} is in {declared}, and the languages given are {self}. Correct one or the other.")
        return sum(backward) * all(backward) > sum(forward) * all(forward)

    def _fit(self, label: str, side: int) -> int:
        """3 for this very code, 2 for a word such as "source", 1 for the same language, else 0."""
        if len(label) > LONGEST_LABEL:
            return 0
        tag, code = _tag(label), _tag(self.codes[side])
        if tag == code:
            return 3
        words = FILLER.sub(" ", tag.replace("-", " ")).split()
        if any(SIDE_WORDS.get(word) == side for word in words) and len(words) <= 2:
            rest = [word for word in words if word not in SIDE_WORDS]
            return 2 if not rest or self._fit(rest[0], side) else 0
        if re.fullmatch(r"[a-z]{2,3}(-[a-z]{4})?(-[a-z]{2}|-\d{3})?", tag) and _language(tag) == _language(code):
            return 1
        return int(" ".join(words) in self._names[side])

    @cached_property
    def _names(self) -> list[set[str]]:
        """Each language's code and its names in English and in both languages."""
        from babel import localedata

        languages = [_language(_tag(code)) for code in self.codes]
        tables = [localedata.load(each)["languages"] for each in {"en", *languages} if localedata.exists(each)]
        return [
            {language, *(table[language].lower().replace("-", " ") for table in tables if language in table)}
            for language in languages
        ]


def _tag(label: str) -> str:
    return normalize(label).lower().replace("_", "-")


@cache
def _language(tag: str) -> str:
    """The usual code of a tag's language: zh for cmn-Hans."""
    from babel.core import get_global

    primary = tag.split("-")[0]
    return str(get_global("language_aliases").get(primary, primary)).split("_")[0]


def english_name(code: str) -> str:
    """German for de. What is no plain language's code is its own name."""
    from babel import localedata

    return code if "-" in _tag(code) else str(localedata.load("en")["languages"].get(_language(_tag(code)), code))
