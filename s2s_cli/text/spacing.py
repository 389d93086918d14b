"""Spaces the punctuation of a typed sentence as the training text did.

Many corpora come tokenised, as in "Hola , mundo ." Their models have never seen a comma that touches a word.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

PUNCTUATION = ("Po", "Ps", "Pe", "Pi", "Pf")  # not dashes, which may be a number's sign
SAMPLE = 20_000  # sentences
RATIO = 50  # how much more often a lone mark stands alone than it touches a word


def find_lone_marks(sentences: Sequence[str]) -> str:
    """The marks that these sentences nearly always set off by spaces."""
    words = Counter(word for sentence in sentences[:: len(sentences) // SAMPLE + 1] for word in sentence.split())
    touching: Counter[str] = Counter()
    for word, count in words.items():
        if len(set(word)) > 1:
            touching.update({word[0]: count, word[-1]: count})
    marks = (word for word in words if len(word) == 1 and unicodedata.category(word) in PUNCTUATION)
    return "".join(sorted(mark for mark in marks if words[mark] > max(RATIO * touching[mark], 4)))


def set_off(marks: str, sentence: str) -> str:
    """The sentence with `marks` parted from the ends of its words. "3.5" and "..." stay whole."""
    if not marks:
        return sentence
    parts: list[str] = []
    for word in sentence.split():
        before, core, after = word.partition(word.strip(marks) or word)
        parts += [*_runs(before), core, *_runs(after)]
    return " ".join(parts)


def _runs(marks: str) -> list[str]:
    return [run[0] for run in re.finditer(r"(.)\1*", marks)]
