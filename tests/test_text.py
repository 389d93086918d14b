"""Tokenizers and vocabularies."""

import json
import logging
import unicodedata

import pytest
from helpers import ok, refused, sets, write_task
from hypothesis import given
from hypothesis import strategies as st

from s2s_cli.config.schema import TokenizerConfig
from s2s_cli.errors import UserError
from s2s_cli.text.normalize import normalize
from s2s_cli.text.spacing import find_lone_marks, set_off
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


@pytest.mark.parametrize(
    ("target", "settings", "joint"),
    [
        ("oyah Toledo", {}, True),
        ("oyah ompa", {}, False),
        ("oyah Toledo", {"joint": False}, False),
        ("oyah Toledo", {"vocab_size": 30}, False),
        ("oyah Toledo", {"type": "word"}, False),
        ("oyah Toledo", {"source": {"type": "char"}}, False),
    ],
)
def test_a_vocabulary_left_open_is_joint_where_targets_copy_words(target, settings, joint):
    assert build_tokenizers(TokenizerConfig(**settings), ["fue a Toledo"], [target]).joint == joint


def test_a_run_keeps_the_joint_vocabulary_that_was_chosen_for_it(task, tmp_path):
    (tmp_path / "train.tsv").write_text("".join(f"fue {n} Toledo\toyah {n} Toledo\n" for n in range(60)))
    assert "joint tokens" in ok("train", "--config", task).err
    resumed = ok("train", "--config", task, *sets("training.steps=13")).err
    assert "Resuming from step 12" in resumed
    assert "joint: true" in (tmp_path / "runs/tiny/config.yaml").read_text()


def test_lone_marks_are_those_that_the_corpus_sets_off():
    assert find_lone_marks(["¿ Sí , a - b ? ...", "3.5 , no ."] * 9) == ",.?¿"
    assert find_lone_marks(["Oui, ça va ?", "a , b"] * 9) == "?"
    assert find_lone_marks(["Hello, world."] * 9 + ["rare !"]) == ""


@pytest.mark.parametrize(
    ("typed", "spaced"),
    [
        ("¿Sí, señor?", "¿ Sí , señor ?"),
        ("(3.5 o 1,000).", "( 3.5 o 1,000 ) ."),
        ("pues... ... no!", "pues ... ... no!"),
        ("", ""),
    ],
)
def test_typed_punctuation_is_set_off(typed, spaced):
    assert set_off("¿?,.()", typed) == spaced


@given(st.text("ab1 .,?(").map(normalize))
def test_setting_off_only_adds_spaces_and_only_once(sentence):
    spaced = set_off(".,(", sentence)
    assert spaced.replace(" ", "") == sentence.replace(" ", "")
    assert set_off(".,(", spaced) == spaced


def test_a_model_of_tokenised_text_translates_typed_text_alike(tmp_path):
    config = write_task(tmp_path)
    table = tmp_path / "train.tsv"
    table.write_text(table.read_text(encoding="utf-8").replace("\t", " .\t"), encoding="utf-8")
    ok("train", "--config", config)
    typed, tokenised, bare = map(json.loads, ok("translate", "--json", stdin="一二.\n一二 .\n一二\n").out.splitlines())
    assert typed["hypotheses"] == tokenised["hypotheses"] != bare["hypotheses"]


def test_many_characters_on_one_side_leave_a_joint_vocabulary_room_for_subwords():
    targets = [f"{chr(0x4E00 + number)} virus" for number in range(2000)]
    tokenizers = build_tokenizers(TokenizerConfig(), ["the virus spreads"] * 2000, targets)
    assert tokenizers.joint
    assert len(tokenizers.source.encode(["the virus spreads"])[0]) == 3
