"""The normal form of a sentence, the same in training and in translating."""

import re
import unicodedata

# Tabs, line breaks of every kind, other control characters, noncharacters and halves of surrogate pairs.
# No-break and ideographic spaces are punctuation in French and Chinese, so they stay.
SPACES = re.compile("[\x00-\x20\x7f-\x9f\u2028\u2029\ud800-\udfff\ufdd0-\ufdef]+")


def normalize(sentence: str) -> str:
    """NFC, on one line, with single spaces and no byte order mark."""
    return unicodedata.normalize("NFC", SPACES.sub(" ", sentence.replace("\ufeff", ""))).strip()


def normalize_source(sentence: str) -> str:
    """A source is never shown again, so there every kind of space is the plain one."""
    return " ".join(normalize(sentence).split())
