"""BLEU, chrF, chrF++, TER, exact matches and significance, through sacreBLEU."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

from sacrebleu.metrics.base import Metric
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF
from sacrebleu.metrics.ter import TER

from s2s_cli.errors import UserError

# sacreBLEU recognises only the bare codes zh, ja and ko, and gives zh-CN the tokenizer for English.
LANGUAGES_BY_TOKENIZER = {
    "zh": {"zh", "zho", "chi", "cmn", "yue", "wuu", "lzh", "chinese", "mandarin", "cantonese"},
    "ja-mecab": {"ja", "jpn", "japanese"},
    "ko-mecab": {"ko", "kor", "korean"},
}
TITLES = {"bleu": "BLEU", "chrf": "chrF", "chrf_plus_plus": "chrF++", "ter": "TER"}


@dataclass(frozen=True)
class Scores:
    bleu: float
    chrf: float
    exact_matches: int
    sentences: int
    signature: str
    chrf_signature: str
    chrf_plus_plus: float | None = None
    ter: float | None = None


class LengthGroup(NamedTuple):
    shortest: int  # source, in characters
    median: int
    longest: int
    bleu: float


class Estimate(NamedTuple):
    score: float
    interval: float  # half the width of the 95% confidence interval
    p_value: float | None  # of a difference from the first system


def tokenizer_for(language: str) -> str:
    """The name of the sacreBLEU tokenizer for a language code such as en, zh-CN or jpn_Jpan."""
    primary = re.split("[-_]", language.lower())[0]
    return next((name for name, codes in LANGUAGES_BY_TOKENIZER.items() if primary in codes), "13a")


class Scorer:
    """Scores any number of outputs against one set of references."""

    def __init__(self, references: Sequence[Sequence[str]], tokenize: str, more: Sequence[str] = ()) -> None:
        """`references` holds one list of lines for each reference translation. `more` names chrf++ or ter."""
        self._more, self._tokenize = more, tokenize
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
        values = {key: metric.corpus_score(hypotheses, None).score for key, metric in self._metrics.items()}
        signatures = self.signatures()
        return Scores(
            exact_matches=sum(line in refs for line, refs in zip(hypotheses, self._by_sentence, strict=True)),
            sentences=len(hypotheses),
            signature=signatures["bleu"],
            chrf_signature=signatures["chrf"],
            **values,
        )

    def compare(self, systems: Sequence[tuple[str, Sequence[str]]]) -> list[dict[str, Estimate]]:
        """Each system's scores, by paired bootstrap resampling against the first."""
        from sacrebleu.significance import PairedTest, Result

        outputs: list[tuple[str, Sequence[str]]] = [(name, self._checked(lines)) for name, lines in systems]
        _, *columns = PairedTest(outputs, self._metrics, None, test_type="bs")()[1].values()
        rows: list[dict[str, Estimate]] = [{} for _ in systems]
        for key, column in zip(self._metrics, cast(list[list[Result]], columns), strict=True):
            for row, result in zip(rows, column, strict=True):
                # sacreBLEU counts the resamples that differ by more than the systems do. For equal ones none does.
                p_value = result.p_value and (1.0 if result.score == column[0].score else result.p_value)
                row[key] = Estimate(result.score, float(result.ci or 0), p_value)
        return rows

    def by_length(self, sources: Sequence[str], hypotheses: Sequence[str], groups: int = 5) -> list[LengthGroup]:
        """BLEU in groups of equally many sentences, from the shortest sources to the longest."""
        order, results = sorted(range(len(sources)), key=lambda row: len(sources[row])), []
        for group in range(groups):
            if rows := order[len(order) * group // groups : len(order) * (group + 1) // groups]:
                references = [[lines[row] or "" for row in rows] for lines in self._references]
                bleu = Scorer(references, self._tokenize).bleu([hypotheses[row] for row in rows])
                shortest, median, longest = (len(sources[rows[place]]) for place in (0, len(rows) // 2, -1))
                results.append(LengthGroup(shortest, median, longest, bleu))
        return results

    def signatures(self) -> dict[str, str]:
        return {key: str(metric.get_signature()) for key, metric in self._metrics.items()}

    @cached_property
    def _metrics(self) -> dict[str, Metric]:
        metrics: dict[str, Metric] = {"bleu": self._bleu, "chrf": CHRF(references=self._references)}
        if "chrf++" in self._more:
            metrics["chrf_plus_plus"] = CHRF(word_order=2, references=self._references)
        if "ter" in self._more:
            unspaced = self._tokenize in ("zh", "ja-mecab")
            metrics["ter"] = TER(normalized=unspaced, asian_support=unspaced, references=self._references)
        return metrics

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
