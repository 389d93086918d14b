"""The one normal form of a sentence, for training and for translating."""

import re
import unicodedata

# Tabs, line breaks of every kind and other control characters. No-break and ideographic spaces are
# punctuation in French and Chinese, so they stay.
SPACES = re.compile("[\x00-\x20\x7f-\x9f\u2028\u2029]+")


def normalize(sentence: str) -> str:
    """NFC, on one line, with single spaces and no byte order mark."""
    return unicodedata.normalize("NFC", SPACES.sub(" ", sentence.replace("\ufeff", ""))).strip()
