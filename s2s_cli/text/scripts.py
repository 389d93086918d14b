"""Character classes for `re`, which knows no scripts and is imported sooner than `regex`."""

# Han and kana; and with them, their punctuation and the full-width forms.
IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
UNSPACED = f"{IDEOGRAPHS}\u3000-\u303f\uff00-\uff9f"
SPACED_LETTER = f"[^\\W_{UNSPACED}]"  # or digit
# Indic and Arabic vowel signs are no `\w`, so a word runs on up to a space, a symbol of ASCII or general punctuation.
WORD = f"[{IDEOGRAPHS}]|{SPACED_LETTER}[^\\s!-/:-@\\[-`{{-~«»،؛؟।\u2010-\u206f\ufdd0-\ufdef{UNSPACED}]*"
