"""Runs saved by released versions. Every later version must open them: add new ones, and never rewrite these."""

import shutil
from pathlib import Path

import pytest
import safetensors.numpy
from helpers import ARCHITECTURES, ROOT, ok, sets

from s2s_cli.storage.model_folder import ModelFolder
from s2s_cli.storage.run_folder import RunFolder

STORED = sorted(path.parent for path in (ROOT / "tests/stored").glob("*/*/s2s-run.json"))
SOURCES, TRANSLATIONS = "一二三\n六五\n四\n", "three two one\nfive six\nfour\n"


@pytest.fixture(params=STORED, ids=lambda path: f"{path.parent.name}-{path.name}")
def run(request):
    shutil.copytree(request.param.parent, "stored")
    return Path("stored", request.param.name)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("precision", ["int8", "fp32"])
def test_a_stored_model_translates_and_keeps_its_new_graphs(stored, architecture, precision):
    result = ok("translate", "--model", stored / architecture, "--precision", precision, stdin=SOURCES)
    assert (result.out, result.err) == (TRANSLATIONS, "")


def test_a_model_of_format_2_translates_and_keeps_its_lone_marks():
    model = Path(shutil.copytree(ROOT / "tests/stored/format2/framework1/model", "model"))
    assert ok("translate", "--model", model, stdin=SOURCES.replace("\n", ".\n")).out == TRANSLATIONS
    assert ModelFolder.open(model).description.lone_marks == "."


def test_a_model_of_format_3_translates_and_keeps_its_marks_and_exceptions():
    model = shutil.copytree(ROOT / "tests/stored/format3/framework1/model", "model")
    assert ok("translate", "--model", model, stdin="<say>%s一二\n").out == "two one %s\n"


def test_a_stored_checkpoint_resumes_whole(run):
    before = safetensors.numpy.load_file(RunFolder(run).checkpoint_files()[0])
    settings = sets(f"model.type={run.name}", "training.steps=401")
    assert "Resuming from step 400" in ok("train", "--config", "stored/config.yaml", "--output", run, *settings).err

    after = safetensors.numpy.load_file(RunFolder(run).checkpoint_files()[0])
    assert after.keys() == before.keys()
    assert {float(after[key]) for key in after if key.endswith("/step")} == {401}
    for key in (key for key in before if key.startswith("model/")):
        assert after[key] == pytest.approx(before[key], abs=1e-3)


def test_runs_from_before_the_sampled_softmax_keep_the_exact_one(run):
    record = RunFolder(run).record()
    assert record.settings["training.softmax_share"] == record.given.get("training.softmax_share", 1)


def test_stored_graphs_of_the_present_version_are_used_as_they_are():
    result = ok(
        "translate", "--model", ROOT / "tests/stored/run3/framework1", "--beam", 2, stdin=SOURCES.replace("\n", ".\n")
    )
    assert (result.out, result.err) == (TRANSLATIONS, "")
