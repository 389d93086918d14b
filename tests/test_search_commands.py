"""Beams, n-best lists, samples, ensembles and `s2s score`, through the command line."""

import json
from pathlib import Path

import pytest
from helpers import ok, refused


def records(result):
    return [json.loads(line) for line in result.out.splitlines()]


def write_lists(*lists):
    Path("lists.jsonl").write_text("".join(json.dumps(each) + "\n" for each in lists))


def test_a_beam_translates_and_is_scored(trained):
    assert ok("translate", "--model", trained, "--beam", 5, stdin="一二三\n\n六五").out == "three two one\n\nfive six\n"
    assert json.loads(ok("eval", "--model", trained, "--beam", 3, "--json").out)["bleu"] > 90


def test_an_n_best_list_is_one_line_with_the_scores_that_score_gives(trained):
    listed, blank = records(ok("translate", "--model", trained, "--n-best", 3, stdin="一二\u2028\n\n"))
    texts = [each["text"] for each in listed["hypotheses"]]
    assert (listed["source"], listed["translation"], blank["translation"]) == ("一二\u2028", "two one", "")
    assert len(set(texts)) == 3

    Path("source").write_text("一二\n" * 3, encoding="utf-8")
    Path("target").write_text("\n".join(texts))
    command = ["score", "--model", trained, "--source", "source", "--target", "target"]
    scores = [float(line) for line in ok(*command).out.splitlines()]
    assert scores[0] == pytest.approx(listed["hypotheses"][0]["log_probability"], abs=1e-3)
    assert scores[0] > max(scores[1:])
    assert records(ok(*command, "--json"))[0]["score"] == pytest.approx(listed["score"], abs=1e-3)


def test_reranking_weighs_this_model_against_the_lists_own_scores(trained):
    write_lists({"source": "一二", "hypotheses": [{"text": "six", "score": 0}, {"text": "two one", "score": -100}]})
    command = ["score", "--model", trained, "--rerank", "lists.jsonl"]
    assert ok(*command).out == "two one\n"
    assert ok(*command, "--weight", 0.5).out == "six\n"

    (ours,), (mixed,) = (records(ok(*command, "--json", "--weight", weight)) for weight in (1, 0.5))
    assert mixed["hypotheses"][1]["score"] == pytest.approx((ours["score"] - 100) / 2, abs=1e-3)


@pytest.mark.parametrize(
    "bad",
    ["text", {"source": "一"}, {"source": "一", "hypotheses": []}, {"source": "一", "hypotheses": [{"text": "a"}]}],
)
def test_a_bad_n_best_list_is_refused_by_its_line(bad, stored):
    write_lists({"source": "一", "hypotheses": [{"text": "one", "score": 0}]}, bad)
    message = refused("score", "--model", stored / "framework1", "--rerank", "lists.jsonl", "--weight", 0.5)
    assert "lists.jsonl, line 2" in message


def test_samples_repeat_with_their_seed(trained):
    def samples(seed):
        return ok(
            "translate", "--model", trained, "--sample", "--temperature", 2, "--seed", seed, stdin="一\n" * 20
        ).out

    assert samples(1) == samples(1) != samples(2)
    assert len(set(samples(1).splitlines())) > 1


def test_several_models_make_an_ensemble_if_they_share_a_vocabulary(trained, stored):
    models = [part for run in sorted(stored.glob("*/model")) for part in ("--model", run)]
    assert ok("translate", *models, "--beam", 2, stdin="一二三\n").out == "three two one\n"
    assert "different vocabularies" in refused("translate", *models, "--model", trained)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("translate --beam 0", "--beam"),
        ("translate --beam 2 --n-best 3", "Raise --beam"),
        ("translate --beam 2 --sample", "no --beam"),
        ("translate --temperature 2", "needs --sample"),
        ("translate --length-penalty nan", "Invalid value for '--length-penalty'"),
        ("score --source file", "--source and --target"),
    ],
)
def test_options_that_make_no_sense_are_refused(arguments, message):
    assert message in refused(*arguments.split())
