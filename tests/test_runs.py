"""Resuming, faults, and the promise that no run is overwritten."""

import errno
import os
import shutil
import signal
from pathlib import Path
from unittest import mock

import pytest
from helpers import ARCHITECTURES, ok, outcome, refused, s2s, sets, snapshot

from s2s_cli.corpus.splits import load_splits
from s2s_cli.storage.discovery import find_models
from s2s_cli.storage.run_folder import RunFolder
from s2s_cli.training.loop import Trainer

RUN = Path("runs/tiny")


def before_step(patch, step, action):
    update = Trainer._update

    def act_then_update(trainer, *arguments):
        if trainer.progress.step + 1 == step:
            action(trainer)
        return update(trainer, *arguments)

    patch.setattr(Trainer, "_update", act_then_update)


@pytest.mark.parametrize("optimizer", ["muon", "adadelta", "sgd"])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_interrupt_plus_resume_equals_an_uninterrupted_run(task, monkeypatch, architecture, optimizer):
    command = ["train", "--config", task, *sets(f"model.type={architecture}", f"training.optimizer={optimizer}")]
    command += sets("training.join=0.5")
    ok(*command, "--output", "whole")
    for step, number in ((2, signal.SIGINT), (8, signal.SIGTERM), (9, signal.SIGINT)):
        with monkeypatch.context() as patch:
            before_step(patch, step, lambda _, number=number: os.kill(os.getpid(), number))
            assert s2s(*command).code == 128 + number
        assert find_models([RUN])[0] == RUN / "model"

    assert "Resuming from step 9" in ok(*command).err
    assert outcome(RUN) == outcome("whole")


def test_a_full_disk_at_any_write_loses_nothing(task, monkeypatch):
    command, fsync, writes = ["train", "--config", task, *sets("training.steps=8")], os.fsync, []

    def count_or_fail(descriptor):
        writes.append(descriptor)
        if len(writes) == failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", count_or_fail)
    failing = 0
    ok(*command, "--output", "whole")
    for failing in range(1, len(writes) + 1):
        writes.clear()
        assert "No space left" in refused(*command, "--output", f"full{failing}")
        ok(*command, "--output", f"full{failing}")
        assert outcome(f"full{failing}") == outcome("whole")


def test_a_checkpoint_cut_in_half_falls_back_to_the_previous_one(task):
    ok("train", "--config", task)
    newest, _previous = RunFolder(RUN).checkpoint_files()
    newest.write_bytes(newest.read_bytes()[: newest.stat().st_size // 2])
    message = ok("train", "--config", task, *sets("training.steps=16")).err
    assert f"{newest} is damaged" in message
    assert "Resuming from step 8" in message


def test_a_checkpoint_with_one_wrong_bit_is_not_used(task):
    ok("train", "--config", task)
    for checkpoint, expected in zip(RunFolder(RUN).checkpoint_files(), ("from step 8", "no whole"), strict=True):
        content = bytearray(checkpoint.read_bytes())
        content[-1000] ^= 1
        checkpoint.write_bytes(content)
        shutil.rmtree("copy", ignore_errors=True)
        message = s2s(
            "train", "--config", task, "--output", shutil.copytree(RUN, "copy"), *sets("training.steps=13")
        ).err
        assert "checksum is wrong" in message
        assert expected in message


def test_a_read_only_folder_is_a_message(task, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    ok("train", "--config", task)
    before = snapshot(RUN)
    monkeypatch.setattr(os, "open", refuse)
    assert "Read-only file system" in refused("train", "--config", task, *sets("training.steps=16"))
    assert snapshot(RUN) == before


def test_resuming_reads_no_text_unless_the_cache_is_stale_or_damaged(task, monkeypatch):
    def reads_text(steps):
        with mock.patch("s2s_cli.training.run.load_splits", wraps=load_splits) as spy:
            ok("train", "--config", task, *sets(f"training.steps={steps}"))
        return spy.called

    assert [reads_text(2), reads_text(3)] == [True, False]
    with Path("train.tsv").open("a") as file:
        file.write("\n")
    assert [reads_text(4), reads_text(5)] == [True, False]
    os.truncate(RUN / "cache/train-target-ids.npy", 200)
    assert [reads_text(6), reads_text(7)] == [True, False]


def test_a_finished_run_is_left_alone_until_its_budget_is_raised(task):
    ok("train", "--config", task)
    before = snapshot(RUN)
    assert "has finished" in ok("train", "--config", task).err
    assert snapshot(RUN) == before

    assert "Resuming from step 12" in ok("train", "--config", task, *sets("training.steps=16")).err
    assert RunFolder(RUN).record().progress["step"] == 16


def test_chosen_sizes_stay_when_the_budget_grows_and_the_data_moves(task, tmp_path):
    command = ["train", "--config", task, *sets("model.hidden_size=null", "model.dropout=null")]
    ok(*command, *sets("training.steps=2"))
    sizes = (RUN / "model/model.json").read_text()
    (tmp_path / "train.tsv").rename("moved.tsv")
    ok(*command, *sets("training.steps=4", "training.time=9h", "data.train=moved.tsv"))
    assert (RUN / "model/model.json").read_text() == sizes


def test_a_runs_own_resolved_config_resumes_it(task):
    ok("train", "--config", task, *sets("tokenizer.source.type=char"))
    shutil.copy(RUN / "config.yaml", "resolved.yaml")
    assert "Resuming" in ok("train", "--config", "resolved.yaml", "--output", RUN, *sets("training.steps=13")).err


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ([], ["model.type=framework2"], "model.type was framework1 and is now framework2"),
        (["model.layers=2"], [], "model.layers was 2 and is now not set"),
        ([], ["tokenizer.type=char"], "tokenizer.type was bpe and is now char"),
        ([], ["tokenizer.source.type=char"], "tokenizer.source"),
        ([], ["data.train=[train.tsv, train.tsv]"], "the text of data.train has changed"),
        ([], ["data.train.weight=2"], "the text of data.train has changed"),
    ],
)
def test_another_model_or_other_data_is_refused_and_nothing_changes(task, first, second, message):
    ok("train", "--config", task, *sets("training.steps=2", *first))
    before = snapshot(RUN)
    assert message in refused("train", "--config", task, *sets(*second))
    assert snapshot(RUN) == before


def test_restart_moves_the_old_run_aside_but_only_for_a_run_that_can_start(task):
    ok("train", "--config", task)
    before = snapshot(RUN)
    assert "too small" in refused("train", "--config", task, "--restart", *sets("tokenizer.vocab_size=5"))
    assert snapshot(RUN) == before

    for _ in range(2):
        ok("train", "--config", task, "--restart", *sets("model.type=framework2"))
    assert snapshot(Path("runs/tiny.old1")) == before
    assert Path("runs/tiny.old2/s2s-run.json").exists()
    assert find_models(None)[0] == RUN / "model"


@pytest.mark.parametrize("options", [[], ["--restart"]])
def test_a_folder_of_other_files_is_never_used(task, options):
    RUN.mkdir(parents=True)
    (RUN / "run.json").write_text('{"mine": 1}')
    assert "not a run" in refused("train", "--config", task, *options)
    assert snapshot(RUN) == {Path("run.json"): b'{"mine": 1}'}


def test_a_second_training_into_one_folder_is_refused(task):
    with RunFolder(RUN).locked():
        assert "Another training" in refused("train", "--config", task)


@pytest.mark.parametrize("optimizer", ["muon", "sgd"])
def test_a_huge_learning_rate_stops_with_an_error(task, optimizer):
    assert "diverged" in refused(
        "train", "--config", task, *sets("training.learning_rate=1e9", f"training.optimizer={optimizer}")
    )
    ok("train", "--config", task)  # nothing was saved, so the corrected command just starts


def test_the_best_model_survives_a_divergence(task, monkeypatch):
    saved = []

    def ruin(trainer):
        saved.append(outcome(RUN))
        trainer.model.output_bias.data.fill_(float("nan"))

    before_step(monkeypatch, 7, ruin)
    assert "diverged" in refused("train", "--config", task)
    assert [outcome(RUN)] == saved


def test_the_default_model_is_the_latest_own_run_and_a_demo_only_if_there_is_none(task, monkeypatch):
    def train(name, *settings):
        ok("train", "--config", task, "--output", f"runs/{name}", *sets("training.steps=1", *settings))
        return find_models(None)[0].parent.name

    assert "no model under ./runs" in refused("translate")
    names = [train("show", "demo=true"), train("b"), train("deep/a"), train("show2", "demo=true")]
    assert names == ["show", "b", "a", "a"]
    monkeypatch.setenv("S2S_MODEL", "runs/b")
    assert find_models(None)[0] == Path("runs/b/model")
