"""Paragraphs, and what must not be translated."""

import random
import re
from collections import Counter

import pytest
from helpers import DIGITS, folder_of, model_config, ok, sets, write_task
from hypothesis import given
from hypothesis import strategies as st

from s2s_cli.decoding.pieces import Reader
from s2s_cli.text.drills import make_drills
from s2s_cli.text.masking import CLOSING, MARK, OPENING, SLOTS, mask, mask_pair
from s2s_cli.text.protection import Protection, learn_exceptions, lost_numbers
from s2s_cli.text.sentences import cut_in_two, join_sentences, split_sentences
from s2s_cli.text.spans import find_numbers, find_spans

SPANS = [
    "https://example.org/a_(b)?c=1&d=%20#e", "www.example.org", "https://example.org/wiki/北京",
    "jürgen.k+x@example.org",
    "%s", "%(name)s", "%1$d", "%.2f", "%d/%d", "%name%", "{name}", "{0:>3}", "{}", "${x}", "{{ limit }}", "{% if a %}",
    "<b>", "</b>", '<a href="https://example.org/?a=b">', "</a>", "<br/>",
]  # fmt: skip
READABLE = str.maketrans("1234[{]}", SLOTS + OPENING + CLOSING)


def masked(sentence):
    return mask(sentence, find_spans(sentence))


@pytest.mark.parametrize("span", SPANS)
@pytest.mark.parametrize("sentence", ["See {}.", "({}), or", "请看{}。", "„{}“"])
def test_spans_are_found_whole_and_no_more(span, sentence):
    assert [each.text for each in find_spans(sentence.format(span))] == [span]


@pytest.mark.parametrize("sentence", ["50% of it, 5 %ig, 100%ige", "a < b and c > d", "if a<b and c>d", "@me { a b }"])
def test_ordinary_text_has_no_span(sentence):
    assert find_spans(sentence) == []


@given(
    parts=st.lists(st.sampled_from([*SPANS, "dog", "runs.", "狗"]), min_size=1, max_size=14),
    output=st.text(SLOTS + OPENING + CLOSING + "ab 狗."),
)
def test_whatever_a_model_writes_each_span_comes_back_as_often_as_it_went_in(parts, output):
    sentence = " ".join(parts)
    restored = masked(sentence).restore(output)
    assert not MARK.search(restored)
    assert all(restored.count(span) == sentence.count(span) for span in SPANS)


@pytest.mark.parametrize(
    ("source", "seen", "output", "expected"),
    [
        ("{a} sees <b>a {b}</b>.", "1 sees[ a 2].", "[ 2] sieht 1.", "<b>{b}</b> sieht {a}."),
        ("<p><i>A dog</i> runs.</p>", "[ A dog] runs.", "Es rennt[ ein Hund].", "<p>Es rennt <i>ein Hund</i>.</p>"),
        ("%s has %d", "1 has 2", "2 hat 1", "%s hat %d"),
        ("a <b>c</b> d", "a[ c] d", "x] y[ z", "x<b> y </b>z"),
        ("Go to www.a.org now", "Go to 1 now", "Geh1s 1 2.", "Geh www.a.org s."),
        ("A man plays with %s.", "A man plays with 1.", "Ein Mann spielt mit.", "Ein Mann spielt mit %s."),
        ("%s runs to <b>it</b>: %d", "1 runs to[ it]: 2", "rennt zu ihm:", "%s rennt zu <b>ihm</b>: %d"),
    ],
)
def test_spans_go_where_their_marks_are_or_else_where_they_were(source, seen, output, expected):
    assert masked(source).text == seen.translate(READABLE)
    assert masked(source).restore(output.translate(READABLE)).strip() == expected


def test_a_training_pair_has_the_same_marks_on_both_sides():
    source = "<p>{a} sees <b>{b}</b> %s</p>"
    pair = mask_pair(source, "<p><b>{b}</b> sieht {a} {c}</p>", find_spans(source))
    assert pair == ("1 sees[ 2] 3".translate(READABLE), "[ 2] sieht 1 ".translate(READABLE) + "{c}")


def test_what_a_corpus_does_not_copy_is_left_to_the_model():
    pairs = [(f"<formal> {n}月 {1990 + n} <b>", f"month {1990 + n} <b>") for n in range(1, 13)]
    protection, sentence = Protection(learn_exceptions(pairs)), "<formal> <b> 11月, 45"
    assert [span.text for span in protection.spans(sentence)] == ["<b>"]
    assert [span.text for span in protection.numbers(sentence, [])] == ["45"]
    assert "number" in learn_exceptions([(str(n), "words") for n in range(100, 120)])


@pytest.mark.parametrize(
    ("source", "translation", "lost"),
    [("1.000,5 und 07", "7 and 1,000.5", 0), ("１９４５, ٣", "3 1945", 0), ("3,5 und 12", "35 and 120", 2)],
)
def test_a_number_survives_in_any_notation(source, translation, lost):
    assert lost_numbers(find_numbers(source), translation) == lost


def test_drills_put_the_same_mark_on_a_word_and_its_translation():
    rng = random.Random(0)
    words = [a + b for a in "abcdefghij" for b in "abcdefghij"]
    sources = [rng.sample(words, 4) for _ in range(400)]
    drills = make_drills([(" ".join(each), " ".join(f"{word}x" for word in each[::-1])) for each in sources], 400)
    assert len(drills) == 20
    for source, target in drills:
        assert MARK.search(source)
        assert Counter(MARK.findall(source)) == Counter(MARK.findall(target))
        assert re.findall("[a-j]+", source) == re.findall("[a-j]+", target)[::-1]


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("en", ["A dog runs.", "A cat sleeps!", "Does Mr. Li sing at www.a.org/b.C or in file.Name?"]),
        ("DE-at", ["1. Am 1. Mai kam z. B. er.", "<b>Sie</b> nicht."]),
        ("zh", ["你好。", "我是汤姆！", "Yes."]),
        ("ja", ["「はい。」と言った。"]),
        ("en", ["<ul><li>A dog</li>", "<li>A cat</li></ul>"]),
    ],
)
def test_a_line_is_split_into_its_sentences_and_joined_in_its_own_way(language, sentences):
    line = join_sentences(sentences)
    assert split_sentences(line, language, find_spans(line)) == sentences
    assert line == (" " if sentences[0][-1] == "." else "").join(sentences)


def test_a_long_sentence_is_cut_at_a_seam():
    assert cut_in_two("one two three, four five six seven", []) == ("one two three,", "four five six seven")


@given(st.lists(st.sampled_from([*SPANS, "abc", "d,", "e.", "fgh" * 9]), max_size=60))
def test_the_pieces_of_a_line_fit_the_model_and_lose_nothing(parts):
    reader = Reader(folder_of(model_config(), None, max_length=10, copying_exceptions=[]))
    pieces = reader.pieces(" ".join(parts), whole=False)
    assert all(len(piece.ids) <= 10 for piece in pieces)
    assert "".join(piece.sentence for piece in pieces).replace(" ", "") == "".join(parts).replace(" ", "")


def test_every_architecture_keeps_spans_and_numbers_and_all_sentences(trained):
    def translate(line, *options):
        return ok("translate", "--model", trained, *options, stdin=line).out.rstrip("\n")

    assert translate("<p>一二</p><p>三四</p><p>{a}</p>") == "<p>two one</p><p>four three</p><p>{a}</p>"
    assert translate("一二。三四。五六。") == " ".join(map(translate, ["一二。", "三四。", "五六。"]))
    assert len(translate("一二。" * 9, "--whole-lines")) < len(translate("一二。" * 9))
    for options in ([], ["--beam", 3], ["--sample"]):
        assert translate("一 %s 二 1984 <b>三</b> a@b.org", *options).count("1984") == 1
        assert [span.text for span in find_spans(translate("一 %s 二 <b>三</b> a@b.org", *options))] == [
            "%s",
            "<b>",
            "</b>",
            "a@b.org",
        ]


def test_a_model_learns_where_its_corpus_puts_placeholders(tmp_path):
    config, rng = write_task(tmp_path), random.Random(0)
    names = DIGITS | {"{a}": "{a}"}
    sources = [rng.sample(list(names), 3) for _ in range(900)]
    rows = [f"{''.join(source)}\t{' '.join(names[each] for each in source[::-1])}\n" for source in sources]
    (tmp_path / "train.tsv").write_text("".join(rows), encoding="utf-8")
    ok(
        "train",
        "--config",
        config,
        *sets("tokenizer.source.type=char", "training.steps=200", "training.validate_every=200"),
    )
    assert ok("translate", stdin="%(n)d一二\n三四a@b.org\n").out == "two one %(n)d\na@b.org four three\n"
