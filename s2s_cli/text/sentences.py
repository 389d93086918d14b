"""Divides a line into sentences, and an over-long sentence in two; and joins their translations."""

import re
from collections.abc import Sequence
from itertools import pairwise

import sentencex

from s2s_cli.text.scripts import UNSPACED
from s2s_cli.text.spans import Span, hidden

BLOCK_TAG = r"(?i:</?(?:p|div|br|hr|li|ul|ol|h[1-6]|table|tr|td|th|dt|dd|title|blockquote)\b[^<>]*>)"
STARTS_BLOCK, LETTER = re.compile(BLOCK_TAG), re.compile(r"[^\W\d_]")
NO_SPACE_AFTER = re.compile(rf"(?:[{UNSPACED}][”’]?(?:<[^<>]*>)*|{BLOCK_TAG})$")
NO_END = re.compile(r"[.!?]\w|[」』）][\u3040-\u309f]")  # as in file.Name, or a Japanese quotation before its particle
SEAMS = [re.compile(pattern) for pattern in (r"[;:] |[；：]", r", |[，、،]", " ")]  # the best first


def split_sentences(line: str, language: str, spans: list[Span]) -> list[str]:
    """Each part has a letter, so "1." stays with the item that it numbers."""
    text = hidden(line, spans)
    language = re.split("[-_]", language.lower())[0]
    cuts = [each["start_index"] for each in sentencex.get_sentence_boundaries(language, text)[1:]]
    cuts = [cut for cut in cuts if not NO_END.match(text, cut - 1)]
    tags = [span for span in spans if span.kind == "tag"]
    cuts += [tag.end if tag.closes else tag.start for tag in tags if STARTS_BLOCK.match(tag.text)]
    before_opening, kept = dict[int, int](), [0]  # opening tags go with what follows them
    for tag in tags:
        if not tag.closes:
            before_opening[tag.end] = before_opening.get(tag.start, tag.start)
    for cut, following in pairwise([*sorted({before_opening.get(cut, cut) for cut in cuts}), len(line)]):
        if LETTER.search(text, cut, following) and LETTER.search(text, kept[-1], cut):
            kept.append(cut)
    return [line[start:end].strip() for start, end in pairwise([*kept, len(line)])]


def cut_in_two(sentence: str, spans: list[Span]) -> tuple[str, str]:
    """At the best seam of its middle half, and never inside a span."""
    text, middle = hidden(sentence, spans), len(sentence) // 2
    seams = ([match.end() for match in seam.finditer(text, middle // 2, middle * 3 // 2)] for seam in SEAMS)
    cut = min(next(filter(None, seams), [middle]), key=lambda cut: abs(cut - middle))
    cut = next((span.start or span.end for span in spans if span.start < cut < span.end), cut)
    return sentence[:cut].strip(), sentence[cut:].strip()


def join_sentences(sentences: Sequence[str]) -> str:
    """With spaces, except in the scripts that have none."""
    parts = [sentences[0]]
    for left, right in pairwise(sentences):
        parts += ["" if NO_SPACE_AFTER.search(left[-200:]) or STARTS_BLOCK.match(right) else " ", right]
    return "".join(parts).strip()
