"""Learns vocabularies from training text."""

import io
import logging
import random
import re
import sys
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import sentencepiece

from s2s_cli.config.schema import TokenizerConfig, VocabularyConfig
from s2s_cli.errors import UserError
from s2s_cli.text.tokenizer import (
    END,
    PAD,
    SPECIAL_TOKENS,
    START,
    UNK,
    Lexicon,
    Subwords,
    Tokenizer,
    Tokenizers,
    escape,
    split,
)

log = logging.getLogger(__name__)

MAX_WORDS = 30_000
MAX_SUBWORDS = 16_000  # unless more are asked for
SAMPLE_BYTES = 8_000_000  # of text, from which subwords are learnt
COPIED_FOR_JOINT = 0.04  # a model learns to copy far sooner if both sides have the same tokens
LONG_WORD = re.compile(r"[^\W\d_]{3,}")


def build_tokenizers(
    config: TokenizerConfig, sources: Sequence[str], targets: Sequence[str], threads: int = 1
) -> Tokenizers:
    left_open = config.type in ("bpe", "unigram") and not (config.vocab_size or config.source or config.target)
    if config.joint or (config.joint is None and left_open and copied_share(sources, targets) > COPIED_FOR_JOINT):
        joint = _build("joint", config, [*sources, *targets])
        return Tokenizers(joint, joint)
    with ThreadPoolExecutor(min(threads, 2)) as pool:
        sides = config.side("source"), config.side("target")
        return Tokenizers(*pool.map(_build, ("source", "target"), sides, (sources, targets)))


def copied_share(sources: Sequence[str], targets: Sequence[str]) -> float:
    """The share of the targets' text that is in words of their own sources, such as names and loans."""
    copied = total = 0
    step = len(sources) // 10_000 + 1
    for source, target in zip(sources[::step], targets[::step], strict=True):
        known = set(LONG_WORD.findall(source))
        copied += sum(len(word) for word in LONG_WORD.findall(target) if word in known)
        total += len(target)
    return copied / max(total, 1)


def _build(side: str, config: VocabularyConfig, sentences: Sequence[str]) -> Tokenizer:
    kind, size = config.type, config.vocab_size
    alphabet, size_in_bytes = _survey(sentences)
    smallest = len(SPECIAL_TOKENS) + (1 if kind == "word" else len(alphabet))
    if size is not None and size < smallest:
        raise UserError(
            f"A {side} vocabulary of {size} is too small for the {len(alphabet)} distinct characters of this "
            f"text. The smallest vocab_size that works is {smallest}; leave it out to have one chosen."
        )
    tokenizer: Tokenizer
    if kind == "char":
        tokenizer = Lexicon(kind, alphabet)
    elif kind == "word":
        counts = Counter(word for sentence in sentences for word in split(kind, sentence))
        frequent = counts.most_common((size or MAX_WORDS) - len(SPECIAL_TOKENS))
        tokenizer = Lexicon(kind, [word for word, _ in frequent])
    else:
        if size_in_bytes > SAMPLE_BYTES:
            sentences = random.Random(0).sample(sentences, len(sentences) * SAMPLE_BYTES // size_in_bytes)
        # It grows as distinct words do, with the root of the text. A little Chinese is thus left as characters.
        fitting = min(MAX_SUBWORDS, round(2.3 * size_in_bytes**0.5))
        # But its characters must not leave the other language of a joint vocabulary without subwords.
        least = smallest + (fitting // 2 if side == "joint" else 0)
        tokenizer = _learn_subwords(kind, sentences, alphabet, size or max(least, fitting))
    if size is not None and len(tokenizer) < size:
        log.info(f"The {side} vocabulary shrinks from {size} to {len(tokenizer)}: the text has no more tokens.")
    return tokenizer


def _survey(sentences: Sequence[str]) -> tuple[list[str], int]:
    """All the characters of the text, and its size in bytes."""
    seen, size = np.zeros(sys.maxunicode + 1, bool), 0
    for start in range(0, len(sentences), 10_000):
        text = "".join(sentences[start : start + 10_000])
        seen[np.frombuffer(text.encode("utf-32-le"), "<u4")] = True
        size += len(text.encode())
    seen[ord(" ")] = True
    return [chr(code) for code in seen.nonzero()[0]], size


def _learn_subwords(kind: str, sentences: Sequence[str], alphabet: Sequence[str], size: int) -> Subwords:
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        # The trainer skips very long lines and the spellings of special tokens. Listing the alphabet
        # gives their characters a token all the same.
        sentence_iterator=map(escape, [*sentences, *alphabet]),
        model_writer=model,
        model_type=kind,
        vocab_size=size,
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",  # the default would turn ，into , and m² into m2 for good
        split_digits=True,
        num_threads=4,  # fixed, because a unigram model depends on it
        minloglevel=2,
        pad_id=PAD,
        unk_id=UNK,
        bos_id=START,
        eos_id=END,
        pad_piece=SPECIAL_TOKENS[PAD],
        unk_piece=SPECIAL_TOKENS[UNK],
        bos_piece=SPECIAL_TOKENS[START],
        eos_piece=SPECIAL_TOKENS[END],
    )
    return Subwords(kind, model.getvalue())
