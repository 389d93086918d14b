"""The Python API, fine-tuning, alignments and the report."""

import inspect
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

import pytest
from helpers import ROOT, events, ok, refused, sets, snapshot
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from s2s_cli import Translator, UserError, evaluate
from s2s_cli.cli.app import app


def test_the_examples_of_the_manual_run(capsys):
    ok("init", "--demo")
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(encoding="utf-8"), re.S):
        exec(example, {})
    assert "runs/missing holds no model" in capsys.readouterr().out


def test_the_signature_of_evaluate_can_be_read():
    assert inspect.signature(evaluate).parameters["beam"].default == 1


def test_threads_share_a_translator_and_get_what_the_command_gives(trained):
    translator, lines = Translator.load(str(trained)), ["一二三", "", " ", "四\u2028五\r", "六。五。", "一 %s"] * 20
    expected = ok("translate", "--model", trained, stdin="\n".join(lines)).out.splitlines()
    with ThreadPoolExecutor(8) as pool:
        assert [text for (text,) in pool.map(lambda line: translator.translate([line]), lines)] == expected
    assert translator.translate(iter(["一\n二\ud83d"])) == translator.translate(["一 二"])


def test_wrong_arguments_are_refused(stored):
    translator = Translator.load(stored / "framework1")
    with pytest.raises(TypeError, match="list of lines"):
        translator.translate("一二")
    with pytest.raises(UserError, match="100,000 characters"):
        translator.translate(["一" * 100_001])
    with pytest.raises(UserError, match="from 1 to 1,000"):
        translator.translate(["一"], beam=0)


def test_the_version_and_an_example_for_each_command():
    assert ok("--version").out == f"s2s {version('s2s-cli')}\n"
    assert all(f"Example: s2s {each.name}" in ok(each.name, "--help").out for each in app.registered_commands)


def test_fine_tuning_starts_from_its_parent_and_leaves_it_alone(task, trained, write):
    parent = Path(shutil.copytree(trained, "parent"))
    before = snapshot(parent)
    write(
        "new.yaml",
        "data: {source_lang: zh, target_lang: en, train: train.tsv}\ntraining: {init_from: parent, steps: 2}",
    )
    command = ["train", "--config", "new.yaml", "--devices", 1]
    assert "muon at 0.002" in ok(*command).err
    assert events("runs/new", "valid")[0]["loss"] < 0.5
    assert "Remove model.hidden_size" in refused(*command, "--restart", *sets("model.hidden_size=64"))
    assert "another --output" in refused(*command, "--restart", "--output", parent)
    assert snapshot(parent) == before

    shutil.rmtree(parent)
    assert "Resuming from step 2" in ok(*command, *sets("training.steps=3")).err


def test_tensorboard_gets_the_validations(task):
    ok("train", "--config", task, *sets("training.tensorboard=true"))
    logged = EventAccumulator("runs/tiny/tensorboard").Reload().Scalars("valid/loss")
    assert {each.step: each.value for each in logged} == pytest.approx(
        {e["step"]: e["loss"] for e in events("runs/tiny", "valid")}
    )


def test_alignments_follow_the_reversal_that_the_models_learnt(trained):
    command = ["translate", "--model", trained, "--alignments"]
    if "framework" in trained.parent.name:
        assert "no attention" in refused(*command)
        return
    line, blank = map(json.loads, ok(*command, stdin="<p>一二三</p><p>四五</p>\n\n").out.splitlines())
    assert (line["source_words"], line["target_words"]) == (list("一二三四五"), ["three", "two", "one", "five", "four"])
    assert line["alignment"] == [[2, 0], [1, 1], [0, 2], [4, 3], [3, 4]]
    assert blank["alignment"] == []


def test_a_report_stands_alone_and_shows_corpus_text_as_text(trained, page, write):
    run, hostile = Path(shutil.copytree(trained, "runs/<i>run")), "<img src=x onerror=alert(1)> مرحبا"
    write(run / "data/test.source.txt", "一二三\n四五\n")
    write(run / "data/test.target.txt", f"three two one\n{hostile}\n")
    write(run / "data/dropped.jsonl", json.dumps({"reason": "uneven", "line": 7, "source": "一", "target": hostile}))
    ok("report", "--model", run, "--model", trained)

    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address := Path("report.html").resolve().as_uri())
    assert requests == [address]
    assert page.locator("img").count() == 0
    assert page.get_by_text(hostile).count() == 3
    assert page.locator("h2").all_inner_texts() == ["<i>run", "run"]
    assert page.locator("polyline").count() == 8
    assert (page.locator(".map").count() == 0) == ("framework" in trained.parent.name)
