"""`s2s eval` and its metrics."""

import json
import math
import shutil
from pathlib import Path

import pytest
import sacrebleu
from helpers import ok, refused, sets

from s2s_cli.errors import UserError
from s2s_cli.evaluation.metrics import Scorer, tokenizer_for
from s2s_cli.lines import read_lines

HYPOTHESES = ["the cat sat on the mat", "a dog runs"]
REFERENCES = ["the cat sat on the mat", "a dog runs very fast now ok"]


def files(**texts):
    """Write each text to a file of its name."""
    for name, lines in texts.items():
        Path(name).write_text("".join(line + "\n" for line in lines), encoding="utf-8")


def scores(*arguments):
    return json.loads(ok("eval", "--json", *arguments).out)


def test_a_file_gets_bleu_chrf_exact_matches_and_a_signature():
    files(hyp=HYPOTHESES, ref=REFERENCES)
    options = ["--hypothesis", "hyp", "--reference", "ref", "--lang", "en"]
    result = scores(*options)
    # Every n-gram matches, so only the brevity penalty of 9 words against 13 is left.
    assert result["bleu"] == pytest.approx(100 * math.exp(1 - 13 / 9))
    assert result["chrf"] == sacrebleu.corpus_chrf(HYPOTHESES, [REFERENCES]).score
    assert (result["exact_matches"], result["sentences"]) == (1, 2)
    assert result["signature"].startswith("nrefs:1|case:mixed|eff:no|tok:13a|smooth:exp|version:")
    assert f"64.12  {result['signature']}" in ok("eval", *options).out


@pytest.mark.parametrize(
    ("languages", "tokenizer"),
    [
        ("zh zh-CN ZH_tw cmn zho_Hans", "zh"),
        ("ja ja-JP jpn", "ja-mecab"),
        ("ko KOR", "ko-mecab"),
        ("en kok phones", "13a"),
    ],
)
def test_the_language_chooses_the_tokenizer(languages, tokenizer):
    assert set(map(tokenizer_for, languages.split())) == {tokenizer}


def test_tokenize_overrides_the_language():
    files(hyp=["我是中国人"], ref=["我是中国人吗"])
    options = ["--hypothesis", "hyp", "--reference", "ref", "--lang", "zh-CN"]
    assert scores(*options)["bleu"] == pytest.approx(100 * math.exp(1 - 6 / 5))
    assert scores(*options, "--tokenize", "none")["bleu"] == 0
    assert "Unknown BLEU tokenizer" in refused("eval", *options, "--tokenize", "moses")


def test_blank_lines_of_a_second_reference_are_missing_and_not_empty():
    files(hyp=HYPOTHESES, a=REFERENCES, b=["there is a cat on the mat", ""])
    result = scores("--hypothesis", "hyp", "--reference", "a", "--reference", "b", "--lang", "en")
    # An empty reference would be the closest in length to "a dog runs", and lift the brevity penalty.
    assert result["bleu"] == pytest.approx(100 * math.exp(1 - 13 / 9))
    assert "nrefs:var" in result["signature"]


def test_different_lengths_are_an_error():
    files(hyp=HYPOTHESES[:1], ref=REFERENCES)
    assert "hyp has 1, ref has 2" in refused("eval", "--hypothesis", "hyp", "--reference", "ref", "--lang", "en")
    with pytest.raises(UserError, match="1 hypotheses for 2 references"):
        Scorer([REFERENCES], "13a").bleu(HYPOTHESES[:1])


def test_blank_lines_and_decomposed_accents_are_scored():
    files(hyp=["", "un café très noir", ""], ref=["", "un cafe\u0301 tre\u0300s noir", "oui"])
    result = scores("--hypothesis", "hyp", "--reference", "ref", "--lang", "fr")
    assert (result["exact_matches"], result["sentences"]) == (2, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--hypothesis a --reference a", "--lang"),
        ("--hypothesis a --lang en", "--reference"),
        ("--hypothesis a --reference a --lang en --model m", "takes no --model"),
        ("--source a", "together"),
        ("--hypothesis a --reference a --lang en", "nothing to score"),
    ],
)
def test_incomplete_commands_are_explained(options, message):
    files(a=[])
    assert message in refused("eval", *options.split())


def test_a_model_is_scored_on_given_files_and_its_output_saved(trained):
    files(src=["一二三四", "", "五六"], ref=["four three two one", "lost", "six five"])
    options = ["--model", trained, "--source", "src", "--reference", "ref"]
    assert scores(*options, "--output", "out")["exact_matches"] == 2
    assert Path("out").read_text() == "four three two one\n\nsix five\n"
    assert "would overwrite" in refused("eval", *options, "--output", "./ref")


def test_a_bare_eval_scores_the_test_set_else_the_validation_set_and_says_which(trained):
    shutil.copytree(trained, "runs/mine")
    message = ok("eval").err
    assert "runs/mine" in message
    assert "validation set" in message

    files(test=["一二\ttwo one"])
    ok("train", "--config", trained / "config.yaml", "--output", "runs/mine", *sets("data.test=test"))
    result = ok("eval")
    assert "test set." in result.err
    assert "1 of 1" in result.out


def test_a_model_away_from_its_run_asks_for_files(trained):
    shutil.copytree(trained / "model", "alone")
    assert "--source and --reference" in refused("eval", "--model", "alone")


def test_a_test_set_may_be_any_corpus_file(stored, write):
    write("test.csv", "English;Chinese\ntwo one;一二\nsix;三\n")
    assert scores("--model", stored / "framework1", "--test", "test.csv")["exact_matches"] == 1
    files(hyp=["two one", "six"])
    assert (
        scores("--hypothesis", "hyp", "--test", "test.csv", "--source-lang", "zh", "--lang", "en")["exact_matches"] == 2
    )


def test_several_outputs_are_compared_with_the_first():
    references = [f"the {n} cats sat on the mat today" for n in range(40)]
    files(ref=references, a=[line.replace("mat", "rug", n % 2) for n, line in enumerate(references)], b=references)
    options = [*(f"--hypothesis={name}" for name in "aba"), "--reference", "ref", "--lang", "en", "--ter", "--chrf++"]
    first, better, same = scores(*options)["systems"]
    assert first["ter"]["score"] == pytest.approx(100 / 16)
    assert (
        first["chrf_plus_plus"]["score"]
        == sacrebleu.corpus_chrf(read_lines(Path("a")), [references], word_order=2).score
    )
    assert first["bleu"]["interval"] > 1
    assert [each["bleu"]["p_value"] for each in (first, better, same)] == [None, pytest.approx(1 / 1001), 1]
    assert "100.00 ± 0.00  p=0.001*" in ok("eval", *options).out


def test_a_file_named_ensemble_is_a_system_like_any_other():
    files(ref=["one two three four"], first=["one two three four"], ensemble=["five six seven eight"])
    result = scores("--hypothesis", "first", "--hypothesis", "ensemble", "--reference", "ref", "--lang", "en")
    assert result["bleu"] == pytest.approx(100)


def test_several_models_are_compared_and_so_is_their_ensemble_if_they_make_one(stored, trained):
    files(src=["一二三四", "五六"], ref=["four three two one", "six five"])
    options = ["--source", "src", "--reference", "ref", "--model", stored / "framework1", "--model"]
    names = [[each["name"] for each in scores(*options, other)["systems"]] for other in (stored / "attention", trained)]
    assert [own[1:] for own in names] == [[str(stored / "attention"), "ensemble"], [str(trained)]]
