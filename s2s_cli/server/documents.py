"""A request's text as lines to translate, and their translations as its answer."""

import html
import re
from collections.abc import Iterator

# Neither a tag nor text to translate. An unclosed one runs to the end, as it does in a browser.
OPAQUE = re.compile(
    r"<(script|style|code|pre|textarea)\b.*?(?:</\1\s*>|\Z)|<!--.*?(?:-->|\Z)|<[!/A-Za-z][^<>]*>", re.S | re.I
)
PLAIN_TAG = re.compile(r"</?[A-Za-z][\w:-]*")
STAND_IN = re.compile(r"<(/?[\w:-]+) s2s=(\d+)>|\{\{s2s (\d+)\}\}")


class PlainText:
    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")

    def rebuilt(self, translations: Iterator[str]) -> str:
        return "\n".join(next(translations) for _ in self.lines)


class Html:
    """The model gets the text without its entities, and short stand-ins for the markup."""

    def __init__(self, text: str) -> None:
        self._markup: list[str] = []
        parts, at = [], 0
        for match in OPAQUE.finditer(text):
            tag = None if match[1] else PLAIN_TAG.match(match[0])
            number = len(self._markup)
            parts += [
                self._text(text[at : match.start()]),
                f"{tag[0]} s2s={number}>" if tag else f"{{{{s2s {number}}}}}",
            ]
            self._markup.append(match[0])
            at = match.end()
        self.lines = ["".join([*parts, self._text(text[at:])])]

    def rebuilt(self, translations: Iterator[str]) -> str:
        text, parts, at = next(translations), [], 0
        for match in STAND_IN.finditer(text):
            parts += [html.escape(text[at : match.start()], quote=False), self._markup[int(match[2] or match[3])]]
            at = match.end()
        return "".join([*parts, html.escape(text[at:], quote=False)])

    @staticmethod
    def _text(escaped: str) -> str:
        """Text that looks like a stand-in must not become one."""
        return STAND_IN.sub(lambda match: match[0].replace("s2s", "S2S"), html.unescape(escaped))
