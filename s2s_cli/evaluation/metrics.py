"""BLEU, chrF and exact matches, through sacreBLEU."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from s2s_cli.errors import UserError

# sacreBLEU recognises only the bare codes zh, ja and ko, and gives zh-CN the tokenizer for English.
LANGUAGES_BY_TOKENIZER = {
    "zh": {"zh", "zho", "chi", "cmn", "yue", "wuu", "lzh", "chinese", "mandarin", "cantonese"},
    "ja-mecab": {"ja", "jpn", "japanese"},
    "ko-mecab": {"ko", "kor", "korean"},
}


@dataclass(frozen=True)
class Scores:
    bleu: float
    chrf: float
    exact_matches: int
    sentences: int
    signature: str
    chrf_signature: str


def tokenizer_for(language: str) -> str:
    """The name of the sacreBLEU tokenizer for a language code such as en, zh-CN or jpn_Jpan."""
    primary = re.split("[-_]", language.lower())[0]
    return next((name for name, codes in LANGUAGES_BY_TOKENIZER.items() if primary in codes), "13a")


class Scorer:
    """Scores any number of outputs against one set of references."""

    def __init__(self, references: Sequence[Sequence[str]], tokenize: str) -> None:
        """`references` holds one list of lines for each reference translation."""
        if not references[0]:
            raise UserError("There is nothing to score: the reference has no lines.")
        if tokenize not in BLEU.TOKENIZERS:
            raise UserError(f"Unknown BLEU tokenizer '{tokenize}'. Choose from {', '.join(BLEU.TOKENIZERS)}.")
        self._by_sentence = [_present(lines) for lines in zip(*references, strict=True)]
        self._references = cast(list[Sequence[str]], list(zip(*self._by_sentence, strict=True)))
        try:
            self._bleu = BLEU(tokenize=tokenize, force=True, references=self._references)
        except RuntimeError as error:  # how sacreBLEU says that MeCab is missing
            raise UserError(
                f"BLEU's {tokenize} tokenizer is not installed. Run: pip install 'sacrebleu[{tokenize[:2]}]'\n"
                "Or score characters: --tokenize char for eval, training.bleu_tokenizer: char for train."
            ) from error

    def bleu(self, hypotheses: Sequence[str]) -> float:
        return float(self._bleu.corpus_score(self._checked(hypotheses), None).score)

    def scores(self, hypotheses: Sequence[str]) -> Scores:
        hypotheses = self._checked(hypotheses)
        chrf = CHRF(references=self._references)
        return Scores(
            bleu=self.bleu(hypotheses),
            chrf=chrf.corpus_score(hypotheses, None).score,
            exact_matches=sum(line in refs for line, refs in zip(hypotheses, self._by_sentence, strict=True)),
            sentences=len(hypotheses),
            signature=str(self._bleu.get_signature()),
            chrf_signature=str(chrf.get_signature()),
        )

    def _checked(self, hypotheses: Sequence[str]) -> list[str]:
        if len(hypotheses) != len(self._by_sentence):  # sacreBLEU would truncate silently
            raise UserError(f"There are {len(hypotheses)} hypotheses for {len(self._by_sentence)} references.")
        return [_canonical(line) for line in hypotheses]


def _canonical(line: str) -> str:
    return unicodedata.normalize("NFC", line).strip()


def _present(references: Sequence[str]) -> list[str | None]:
    """One sentence's references. A blank one is missing, which sacreBLEU spells None, unless all are."""
    lines = [_canonical(line) for line in references]
    return [line or None for line in lines] if any(lines) else list(lines)
