"""Cleaning, `s2s inspect` and `s2s init`."""

import json
import random
from pathlib import Path

import pytest
from helpers import data_config, events, ok, refused, sets

from s2s_cli.config.loading import load_config
from s2s_cli.corpus.splits import load_splits

LANGUAGES = ["--source-lang", "zh", "--target-lang", "en"]


@pytest.fixture
def dirty(task, write):
    good = "".join(f"{'一二三'[n % 3]}{n}\tnumber {n}\n" for n in range(30))
    write("train.tsv", good + f"\tlost\n一0\tnumber 0\n六\t{'long ' * 4800}\n{'一 二' * 150}\t{'one two ' * 150}\n")
    write("held.tsv", f"一0\tnil\n二\ttwo\n\tblank\n二\ttwo\n{'三 ' * 5000}\tthree\n")
    return ["--config", task, *sets("data.drop_duplicates=true", "data.valid=held.tsv", "data.test=held.tsv")]


def test_bad_pairs_are_dropped_counted_and_listed_and_test_data_stays_whole(dirty):
    message = ok("train", *dirty).err
    assert "Training on 30 pairs; dropped 4:\n  1 with an empty side\n  1 repeating" in message
    assert "1 of 5 test sources also occur in training" in message
    assert events("runs/tiny", "start")[0]["dropped"] == {"empty": 1, "duplicate": 1, "uneven": 1, "too_long": 1}
    listed = [json.loads(line) for line in Path("runs/tiny/data/dropped.jsonl").read_bytes().splitlines()]
    assert [(each["line"], each["reason"]) for each in listed] == list(
        enumerate(["empty", "duplicate", "uneven", "too_long"], 31)
    )
    assert listed[0] == {"reason": "empty", "file": "train.tsv", "line": 31, "source": "", "target": "lost"}
    assert Path("runs/tiny/data/test.source.txt").read_bytes().count(b"\n") == 5


def test_inspect_shows_the_same_and_writes_nothing(dirty):
    report = ok("inspect", *dirty).out
    assert all(part in report for part in ("dropped 4", "train.tsv, line 32: 一0  →  number 0", "Target lengths", "█"))
    assert not Path("runs").exists()


@pytest.mark.parametrize(("usual", "spread"), [(0.2, 0.3), (1, 0.2), (6, 0.3), (2, 1.2)])
def test_lengths_are_judged_by_their_own_corpus(write, usual, spread):
    rng = random.Random(0)
    lengths = [(n := rng.randint(1, 80), 1 + round(n * usual * rng.lognormvariate(0, spread))) for _ in range(500)]
    write("a", "".join(f"{'a' * source}\t{'b' * target}\n" for source, target in [*lengths, (2, 20_000)]))
    write("b", "".join(f"{'c' * n}\t{'d' * n}\n" for n in range(1, 900)))
    dropped = load_splits(data_config(["a", "b"], valid="a", drop_duplicates=False)).dropped
    assert [(row.line, row.fault) for row in dropped] == [(501, "uneven")]


def test_of_two_copies_the_weightier_is_kept(write):
    write("t", "a\tb\n")
    assert [row.corpus for row in load_splits(data_config(["t", {"path": "t", "weight": 3}], valid="t")).train] == [1]


def test_a_file_becomes_a_translator_in_two_commands(task):
    message = refused("init", "train.tsv", *LANGUAGES)
    source, target = Path("train.tsv").read_text(encoding="utf-8").split("\n")[0].split("\t")
    assert f"column 1: {source}\n  column 2: {target}\nSay what the columns hold, as in --columns" in message
    assert not Path("zh-en.yaml").exists()

    assert f"{source}  →  {target}" in ok("init", "train.tsv", *LANGUAGES, "--columns", "zh,en").out
    ok("train", "--config", "zh-en.yaml", "--devices", 1, *sets("training.steps=1"))
    assert "exists already" in refused("init", "train.tsv", *LANGUAGES, "--columns", "zh,en")


@pytest.mark.parametrize("name", ["no", "a: #b.csv", "~x.csv", "{y}\n.csv"])
def test_the_config_holds_any_file_name_and_setting_as_given(write, name):
    write(name, "Frage\tAntwort\nä\tb\n".encode("cp1252"))
    options = ["--source-lang", "no", "--target-lang", "null", "--columns", "source=Frage, target=Antwort"]
    ok("init", name, *options, "--encoding", "cp1252", "--output", "configs/my.yaml")
    data = load_config(Path("configs/my.yaml")).data
    assert (data.source_lang, data.target_lang, data.encoding) == ("no", "null", "cp1252")
    assert data.train[0].columns == {"source": "Frage", "target": "Antwort"}
    assert Path(data.locate(data.train[0].path)).samefile(name)


def test_two_files_in_the_wrong_order_are_refused(write):
    files = write("c.zh", "一\n"), write("c.en", "one\n")
    assert "source first" in refused("init", *files[::-1], *LANGUAGES)
    assert "一  →  one" in ok("init", *files, *LANGUAGES).out


def test_the_demo_needs_no_checkout():
    ok("init", "--demo")
    assert "Training on 6,063 pairs" in ok("inspect", "--config", "demo.yaml").out
