"""Which spans a translation must repeat: all, but for those that the training targets do not repeat either.

So a corpus itself says that <formal> is an instruction, or that 3 before 月 becomes a month's name.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from s2s_cli.text.scripts import IDEOGRAPHS
from s2s_cli.text.spans import Span, find_numbers, find_spans, hidden, number_value

LEAST_SIGHTINGS = 3  # of a trait, for it to become an exception
LEAST_OF_A_KIND = 10
LONGEST_TRAIT = 20  # characters; longer text is particular to one sentence, and stays out of the model's folder
NEIGHBOUR = rf"[{IDEOGRAPHS}]|[^\W\d{IDEOGRAPHS}]+"
BEFORE, AFTER = re.compile(rf"({NEIGHBOUR})[ -]?$"), re.compile(rf"[ .-]?({NEIGHBOUR})")


class Protection:
    def __init__(self, exceptions: Iterable[str] | None) -> None:
        """`exceptions` are kinds and traits of spans. With None, nothing is protected."""
        self._exceptions = None if exceptions is None else frozenset(exceptions)

    def spans(self, sentence: str) -> list[Span]:
        """Those that the model never gets to see."""
        return self._protected(find_spans(sentence), sentence)

    def numbers(self, sentence: str, spans: list[Span]) -> list[Span]:
        """Those outside `spans` that a translation must have."""
        return self._protected(find_numbers(hidden(sentence, spans)), sentence)

    def _protected(self, spans: list[Span], sentence: str) -> list[Span]:
        if self._exceptions is None:
            return []
        return [span for span in spans if self._exceptions.isdisjoint([span.kind, *_traits(span, sentence)])]


def lost_numbers(numbers: Sequence[Span], translation: str) -> int:
    """How many of them the translation lacks."""
    present = {number_value(number.text) for number in find_numbers(translation)}
    return sum(number_value(number.text) not in present for number in numbers)


def learn_exceptions(pairs: Iterable[tuple[str, str]]) -> list[str]:
    sightings: list[tuple[str, list[str], bool]] = []  # a span's kind, its traits, and whether it was repeated
    for source, target in pairs:
        spans = find_spans(source)
        sightings += [(span.kind, _traits(span, source), span.text in target) for span in spans]
        if numbers := find_numbers(hidden(source, spans)):
            present = {number_value(number.text) for number in find_numbers(target)}
            sightings += [("number", _traits(each, source), number_value(each.text) in present) for each in numbers]
    traits = _mostly_false(((trait, kept) for _, own, kept in sightings for trait in own), LEAST_SIGHTINGS)
    kinds = _mostly_false(((kind, kept) for kind, own, kept in sightings if traits.isdisjoint(own)), LEAST_OF_A_KIND)
    return sorted(traits | kinds)


def _mostly_false(votes: Iterable[tuple[str, bool]], least: int) -> set[str]:
    counts = Counter(votes)
    return {name for name, _ in counts if counts[name, False] >= max(least, counts[name, True] + 1)}


def _traits(span: Span, sentence: str) -> list[str]:
    """A tag's or placeholder's own text. A small number's value, and the words beside any number."""
    if span.kind != "number":
        return [span.text] if span.kind in ("tag", "placeholder") and len(span.text) <= LONGEST_TRAIT else []
    before = BEFORE.search(sentence, max(0, span.start - LONGEST_TRAIT), span.start)
    after = AFTER.match(sentence, span.end, span.end + LONGEST_TRAIT)
    value = number_value(span.text) or "0"
    return [
        trait for trait in (len(value) <= 2 and value, before and f"{before[1]} #", after and f"# {after[1]}") if trait
    ]
