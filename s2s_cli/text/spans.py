"""Finds what must not be translated: URLs, e-mail addresses, format placeholders, markup tags and numbers."""

import re
import unicodedata
from typing import NamedTuple

from s2s_cli.text.scripts import IDEOGRAPHS, UNSPACED

URL_PART = rf"""(?:[/=#][{IDEOGRAPHS}]+|\([^\s()<>]*\)|\{{[^\s{{}}<>]*\}}|[^\s()<>{{}}"“”„«»{UNSPACED}])"""
NAME = rf"[^\W{UNSPACED}]"
PRINTF = r"[-+#0]?\d{0,3}(?:\.\d{1,3})?(?:ll?|h|z)?[sdiufgxXr@]"
POSITIONAL = re.compile(rf"%{PRINTF}|\{{(?:[:!][^{{}}]*)?\}}")  # filled in the order in which they stand
PATTERNS = {
    "tag": r"</?[A-Za-z0-9][\w:.-]*+(?:\s(?=[^<>]*=)[^<>]*|\s?/?)>|<!--[^<>]*-->",
    "url": rf"(?:(?i:https?://|ftp://|mailto:)|(?<![A-Za-z0-9.])www\.){URL_PART}+(?<![.,;:!?'’\]])",
    "email": rf"(?<!{NAME})(?<![.%+-])(?:{NAME}|[.%+-])++@(?:{NAME}|-)++(?:\.(?:{NAME}|-)++)+",
    "placeholder": "|".join(
        [
            r"\{\{\{[^{}]*\}\}\}|\$?\{\{[^{}]*\}\}|\{%[^{}]*%\}",  # Mustache, Jinja, Twig
            rf"[$%#]?\{{(?:{NAME}|[.:!,<>^%#+\[\]-])*+\}}",  # Python, .NET, ICU, shell, Ruby
            rf"%(?:\(\w+\)|\d+\$){PRINTF}|%[A-Za-z_]{{2,}}+%|%{PRINTF}(?![a-z])|%%",
        ]
    ),
}
SIGN_OF_A_SPAN = re.compile(r"[<{%@]|://|www\.")
SPAN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in PATTERNS.items()))
NUMBER = re.compile(r"\d+(?:[.,٫٬]\d+|[ \xa0\u202f]\d{3}(?!\d))*")
THOUSANDS = re.compile(r"\D(?=\d{3}(?!\d))")


class Span(NamedTuple):
    start: int
    end: int
    text: str
    kind: str  # a key of PATTERNS, or "number"

    @property
    def closes(self) -> bool:
        return self.kind == "tag" and self.text[1] == "/"


def find_spans(sentence: str) -> list[Span]:
    """All but the numbers. Placeholders that hang together, as in %d/%d, are one span."""
    spans: list[Span] = []
    for match in SPAN.finditer(sentence) if SIGN_OF_A_SPAN.search(sentence) else ():
        start, kind = match.start(), str(match.lastgroup)
        if spans and kind == spans[-1].kind == "placeholder" and sentence[spans[-1].end : start] in ("", *"/:._-"):
            start = spans.pop().start
        spans.append(Span(start, match.end(), sentence[start : match.end()], kind))
    return spans


def find_numbers(sentence: str) -> list[Span]:
    return [Span(*match.span(), match[0], "number") for match in NUMBER.finditer(sentence)]


def number_value(number: str) -> str:
    """The same for 1.000,5 and 1,000.5, and for digits of any script."""
    digits = (str(unicodedata.decimal(character, ".")) for character in THOUSANDS.sub("", number))
    return "".join(digits).lstrip("0")


def hidden(sentence: str, spans: list[Span]) -> str:
    """As long as the sentence, with spaces for tags and letters for other spans, whose dots would mislead."""
    parts, at = [], 0
    for span in spans:
        parts += [sentence[at : span.start], (" " if span.kind == "tag" else "X") * len(span.text)]
        at = span.end
    return "".join(parts) + sentence[at:]
