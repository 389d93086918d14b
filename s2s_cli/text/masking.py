"""Puts marks in the place of protected spans, and the spans back in the place of a translation's marks.

The marks are noncharacters, which `normalize` removes from all text. A slot stands where a word would. The marks
of tags cling to a word from the left or the right, outside its space, so that the word keeps its usual tokens.
"""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from s2s_cli.text.scripts import SPACED_LETTER, UNSPACED, WORD
from s2s_cli.text.spans import POSITIONAL, Span, find_spans

SLOTS, OPENING, CLOSING = "\ufdd2\ufdd3\ufdd4\ufdd5", "\ufdd6\ufdd7", "\ufdd8\ufdd9"  # each kind is used in turn
MARK = re.compile(f"[{SLOTS}{OPENING}{CLOSING}]")
SPACED_MARK = re.compile(f" ?[{SLOTS}]|[{OPENING}{CLOSING}]")
SPACE_THEN_OPENING, OPENING_THEN_SPACE = re.compile(f"( )([{OPENING}]+)"), re.compile(f"([{OPENING}]+)( )")
WORDS, LETTER, NO_SPACE_NEEDED = re.compile(WORD), re.compile(SPACED_LETTER), re.compile(f"[ {UNSPACED}]|$")


class Masked(NamedTuple):
    text: str
    spans: Sequence[Span] = ()  # one for each mark of `text`
    before: str = ""  # tags at the sentence's edges, which need no mark
    after: str = ""

    @property
    def has_words(self) -> bool:
        return not (self.spans or self.before or self.after) or bool(WORDS.search(self.text))

    def restore(self, translation: str) -> str:
        """The translation with each span exactly once, whatever the model did with the marks."""
        if not (self.spans or self.before or self.after):
            return SPACED_MARK.sub("", translation)
        marks, waiting = list(MARK.finditer(self.text)), defaultdict[str, deque[int]](deque)
        for number, mark in enumerate(marks):
            waiting[mark[0]].append(number)
            if translation.count(mark[0]) < len(waiting[mark[0]]):
                translation = _with_mark(translation, mark)
        translation = _without_surplus(translation, Counter(mark[0] for mark in marks))
        translation = OPENING_THEN_SPACE.sub(r"\2\1", translation).strip()
        order = iter(_valid_order([waiting[mark].popleft() for mark in MARK.findall(translation)], self.spans))

        def span_for(mark: re.Match[str]) -> str:
            number = next(order)
            if self.spans[number].kind == "tag":
                return self.spans[number].text
            # A letter that touches a URL would change it.
            left, right = (
                " " * (now and not then) for now, then in zip(_touched(mark), _touched(marks[number]), strict=True)
            )
            return left + self.spans[number].text + right

        return self.before + MARK.sub(span_for, translation) + self.after


def mask(sentence: str, spans: Sequence[Span], first: int = 0) -> Masked:
    """`first` chooses the marks to begin with."""
    if not spans:
        return Masked(sentence)
    partners = _partners(spans)
    start, end, inner = _inside_edge_tags(sentence, spans, partners)
    slots, tags, marks = count(first), count(first), dict[int, str]()
    for number in inner:
        if spans[number].kind != "tag":
            marks[number] = SLOTS[next(slots) % len(SLOTS)]
        elif spans[number].closes and number in partners:
            marks[number] = CLOSING[OPENING.index(marks[partners[number]])]
        else:
            marks[number] = (CLOSING if spans[number].closes else OPENING)[next(tags) % len(OPENING)]
    text = _replaced(sentence, [(spans[number], mark) for number, mark in marks.items()], start, end)
    return Masked(text, [spans[number] for number in inner], sentence[:start], sentence[end:])


def mask_pair(source: str, target: str, spans: Sequence[Span], first: int = 0) -> tuple[str, str]:
    """A pair as the model learns it: what both sides have gets the same mark on both. `spans` are the source's."""
    masked = mask(source, spans, first)
    if not spans or not masked.text:
        return source, target
    marks, inner = defaultdict[str, deque[str]](deque), dict(zip(masked.spans, MARK.findall(masked.text), strict=True))
    for span in spans:
        marks[span.text].append(inner.get(span, ""))
    shared = [(span, marks[span.text].popleft()) for span in find_spans(target) if marks[span.text]]
    return masked.text, _replaced(target, shared, 0, len(target)) or target


def _replaced(sentence: str, marks: Sequence[tuple[Span, str]], start: int, end: int) -> str:
    parts = [" "]
    for span, mark in marks:
        parts += [sentence[start : span.start], mark]
        start = span.end
    return re.sub("  +", " ", SPACE_THEN_OPENING.sub(r"\2\1", "".join(parts) + sentence[start:end])).strip()


def _partners(spans: Sequence[Span]) -> dict[int, int]:
    """For each tag that has one, the number of the tag that closes or opens it."""
    partners, open_tags = dict[int, int](), defaultdict[str, list[int]](list)
    for number, span in enumerate(spans):
        if span.kind == "tag":
            same_name = open_tags[span.text.strip("</>").split(" ")[0].lower()]
            if not span.closes:
                same_name.append(number)
            elif same_name:
                opening = same_name.pop()
                partners |= {opening: number, number: opening}
    return partners


def _inside_edge_tags(sentence: str, spans: Sequence[Span], partners: dict[int, int]) -> tuple[int, int, range]:
    """The part of the sentence, and of its spans, within the tags that wrap it whole or stand alone at its ends."""
    start, end, first, last = 0, len(sentence), 0, len(spans) - 1
    while first <= last:
        leads = spans[first].kind == "tag" and not sentence[start : spans[first].start].strip()
        trails = spans[last].kind == "tag" and not sentence[spans[last].end : end].strip()
        partner = partners.get(first, -1)
        if leads and (not first < partner <= last or (trails and partner == last)):
            start, first = spans[first].end, first + 1
        elif trails and not first <= partners.get(last, -1) < last:
            end, last = spans[last].start, last - 1
        else:
            break
    return start, end, range(first, last + 1)


def _with_mark(translation: str, mark: re.Match[str]) -> str:
    """With a mark that the model left out, after the same share of the words as in the source."""
    source, ends = mark.string, [0, *(word.end() for word in WORDS.finditer(translation))]
    share = len(WORDS.findall(source, 0, mark.start())) / max(1, len(WORDS.findall(source)))
    at = len(translation) if mark.end() == len(source) else ends[round(share * (len(ends) - 1))]
    space = " " * (mark[0] in SLOTS and not NO_SPACE_NEEDED.match(translation[at - 1 : at]))
    return translation[:at] + space + mark[0] + translation[at:]


def _without_surplus(translation: str, allowed: Counter[str]) -> str:
    def if_allowed(mark: re.Match[str]) -> str:
        allowed[mark[0][-1]] -= 1
        return mark[0] if allowed[mark[0][-1]] >= 0 else ""

    return SPACED_MARK.sub(if_allowed, translation)


def _valid_order(order: list[int], spans: Sequence[Span]) -> list[int]:
    """Spans may change places, but for tags that would nest otherwise and placeholders that are filled in order."""
    partners = _partners(spans)

    def nesting(tags: Sequence[int]) -> dict[int, set[int]]:
        around, result = set[int](), {}
        for number in tags:
            if number in partners:
                around ^= {min(number, partners[number])}
            result[number] = set(around)
        return result

    tags = [number for number in order if spans[number].kind == "tag"]
    positional = [
        number for number in order if spans[number].kind == "placeholder" and POSITIONAL.search(spans[number].text)
    ]
    moves = dict(zip(positional, sorted(positional), strict=True))
    if nesting(tags) != nesting(sorted(tags)):
        moves |= dict(zip(tags, sorted(tags), strict=True))
    return [moves.get(number, number) for number in order]


def _touched(mark: re.Match[str]) -> list[bool]:
    """Whether a letter or a slot touches the mark on the left, and on the right."""
    neighbours = mark.string[max(0, mark.start() - 1) : mark.start()], mark.string[mark.end() : mark.end() + 1]
    return [bool(each and (LETTER.match(each) or each in SLOTS)) for each in neighbours]
