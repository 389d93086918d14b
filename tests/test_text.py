"""Tokenizers and vocabularies."""

import logging
import unicodedata

import pytest
from helpers import ok, refused, sets
from hypothesis import given
from hypothesis import strategies as st

from s2s_cli.config.schema import TokenizerConfig
from s2s_cli.errors import UserError
from s2s_cli.text.normalize import normalize
from s2s_cli.text.tokenizer import END, SPECIAL_TOKENS, UNK, load_tokenizer, split
from s2s_cli.text.vocabulary import build_tokenizers

KINDS = ["bpe", "unigram", "word", "char"]
AWKWARD = [
    "好，吗？ 5 m² ½…",
    "می\u200cخواهم",
    "Ça va\u00a0? Oui\u202f!",
    "<END> and <START> or <UNK>",
    "我是中国人。",
    "a ▁ b ▅ c",
]


def tokenizer_of(sentences, **settings):
    return build_tokenizers(TokenizerConfig(**settings), sentences, sentences).target


@pytest.mark.parametrize("kind", KINDS)
def test_text_comes_back_with_its_own_punctuation_also_after_saving(kind):
    built = tokenizer_of(AWKWARD, type=kind)
    tokenizer = load_tokenizer(kind, built.serialize())
    encoded = built.encode(AWKWARD)

    assert [tokenizer.decode(ids) for ids in encoded] == AWKWARD
    assert min(min(ids) for ids in encoded) > END
    assert tuple(map(tokenizer.token, range(4))) == SPECIAL_TOKENS


@pytest.mark.parametrize("kind", KINDS)
@given(st.lists(st.text(min_size=1).map(normalize).filter(bool), min_size=1, max_size=4))
def test_any_training_text_survives_encoding_and_decoding(kind, sentences):
    tokenizer = tokenizer_of(sentences, type=kind)
    assert [tokenizer.decode(ids) for ids in tokenizer.encode(sentences)] == sentences


@given(st.text())
def test_normal_form_is_stable_and_on_one_line(text):
    normal = normalize(text)
    assert normalize(normal) == normal == normalize(unicodedata.normalize("NFD", text))
    assert len(normal.splitlines()) <= 1


@pytest.mark.parametrize("kind", KINDS)
def test_unseen_characters_become_unknown_and_blank_lines_nothing(kind):
    unseen, blank = tokenizer_of(["a b"], type=kind).encode(["Zoë 🦊", ""])
    assert UNK in unseen
    assert blank == []


def test_words_are_split_from_punctuation_and_chinese_needs_no_segmenter():
    assert split("word", "A dog, 我是 ɑ̃.") == [" A", " dog", ",", " 我", "是", " ɑ̃", "."]


def test_characters_of_a_line_that_sentencepiece_skips_still_get_tokens():
    assert UNK not in tokenizer_of(["a b", "x " * 3000 + "é"]).encode(["é"])[0]


@pytest.mark.parametrize("kind", KINDS)
def test_a_vocabulary_too_large_shrinks_and_says_so(kind, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("s2s_cli"), "propagate", True)
    with caplog.at_level(logging.INFO, "s2s_cli"):
        tokenizer = tokenizer_of([f"sentence number {n}" for n in range(20)], type=kind, vocab_size=8000)
    assert f"shrinks from 8000 to {len(tokenizer)}" in caplog.text


@pytest.mark.parametrize("kind", ["bpe", "unigram", "char"])
def test_a_vocabulary_too_small_names_the_smallest_size_that_works(kind):
    han = ["".join(map(chr, range(0x4E00 + start, 0x4E00 + start + 10))) for start in range(0, 500, 10)]
    with pytest.raises(UserError, match="smallest vocab_size that works is 505"):
        tokenizer_of(han, type=kind, vocab_size=300)
    tokenizer = tokenizer_of(han, type=kind, vocab_size=505)
    assert [tokenizer.decode(ids) for ids in tokenizer.encode(han)] == han


def test_vocabularies_are_joint_or_have_a_type_for_each_side():
    joint = build_tokenizers(TokenizerConfig(joint=True), ["abc"], ["xyz"])
    assert joint.source is joint.target
    assert UNK not in joint.source.encode(["abc xyz"])[0]
    separate = build_tokenizers(TokenizerConfig(type="word", source={"type": "char"}), ["abc"], ["xyz"])
    assert [tokenizer.kind for tokenizer in separate] == ["char", "word"]


def test_the_vocab_command_shows_size_coverage_and_samples(task, tmp_path):
    command = ["vocab", "--config", task, *sets("tokenizer.source.type=char", "tokenizer.target.type=word")]
    report = ok(*command, "--output", "saved").out
    assert "Source (zh): char vocabulary, size 11" in report
    assert "Target (en): word vocabulary, size 10" in report
    assert report.count("coverage 100.00%") == 4
    assert "▁" in report
    assert sorted(path.name for path in (tmp_path / "saved").iterdir()) == ["source.json", "target.json"]
    assert "not empty" in refused(*command, "--output", "saved")
