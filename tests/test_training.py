"""Batches, schedules and what a training does."""

import json
import os
import pty
import subprocess
from contextlib import suppress

import numpy as np
import pytest
import safetensors.numpy
import torch
from helpers import ARCHITECTURES, ROOT, S2S, events, ok, refused, sets, weights
from hypothesis import given
from hypothesis import strategies as st

from s2s_cli.config.schema import TrainingConfig
from s2s_cli.text.tokenizer import END, START
from s2s_cli.training.batches import Corpus, Sequences
from s2s_cli.training.loop import Trainer
from s2s_cli.training.loss import TrainingLoss
from s2s_cli.training.schedule import Progress, rate_factor, spent

pair_lengths = st.lists(st.tuples(st.integers(1, 30), st.integers(1, 30)), min_size=1, max_size=60)


def numbered_corpus(lengths, weights=1):
    """Both sides of pair n are made of the id 4 + n."""
    sides = (Sequences.of([[4 + row] * pair[side] for row, pair in enumerate(lengths)]) for side in (0, 1))
    return Corpus(*sides, np.broadcast_to(np.float32(weights), len(lengths)))


@given(st.lists(st.sampled_from([0.25, 1, 2, 2.5]), min_size=1, max_size=40))
def test_an_epoch_shows_each_pair_as_often_as_it_weighs(weights):
    corpus = numbered_corpus([(1, 1)] * len(weights), weights)
    counts = np.array([np.bincount(corpus.epoch([seed]).pairs[:, 0], minlength=len(weights)) for seed in range(50)])
    assert (abs(counts - weights) < 1).all()
    assert set(counts.sum(1)) == {np.ceil(sum(weights))}
    assert counts.any(0).all()


@given(pair_lengths, st.integers(1, 200))
def test_an_epoch_has_every_pair_once_in_batches_within_the_token_budget(lengths, budget):
    examples = numbered_corpus(lengths).epoch([1])
    plan = examples.plan([1], tokens=budget)
    assert sorted(np.concatenate(plan)) == list(range(len(lengths)))
    for rows in plan:
        source, target = examples.batch(rows)
        assert len(rows) == 1 or max(source.size, target[:, 1:].size) <= budget
        for row, ids in zip(rows, source.tolist(), strict=True):
            assert ids == [4 + row] * lengths[row][0] + [0] * (len(ids) - lengths[row][0])


@given(pair_lengths, st.floats(0, 0.99), st.integers(30, 60))
def test_joining_keeps_every_pair_once_whole_and_aligned(lengths, share, max_length):
    joined, seen = numbered_corpus(lengths).epoch([1], share, max_length), []
    for row in range(len(joined.pairs)):
        (source,), (target,) = (ids.tolist() for ids in joined.batch(np.array([row])))
        parts = list(dict.fromkeys(source))
        assert source == [part for part in parts for _ in range(lengths[part - 4][0])]
        assert target == [START, *(part for part in parts for _ in range(lengths[part - 4][1])), END]
        assert len(parts) <= 2
        assert max(len(source), len(target) - 2) <= max_length
        seen += parts
    assert sorted(seen) == list(range(4, 4 + len(lengths)))
    assert len(numbered_corpus(lengths).epoch([1], share, 60).pairs) == len(lengths) - int(share * len(lengths)) // 2


def test_the_linear_schedule_warms_up_holds_and_falls_to_zero():
    config = TrainingConfig(steps=1000, warmup_steps=10)
    rates = [rate_factor(config, at, spent(config, at)) for at in map(Progress, (0, 9, 300, 650, 1000))]
    assert rates == pytest.approx([0.1, 1, 1, 0.5, 0])


def test_sutskevers_schedule_halves_every_half_epoch_after_the_fifth():
    config = TrainingConfig(epochs=7.5, schedule="halving", warmup_steps=0)
    rates = [rate_factor(config, Progress(epochs=epochs), 0) for epochs in (0, 4.99, 5, 5.49, 5.5, 7.4)]
    assert rates == [1, 1, 1 / 2, 1 / 2, 1 / 4, 1 / 32]


def test_the_first_budget_to_be_spent_counts_and_time_keeps_a_reserve():
    config, progress = TrainingConfig(time="100s", steps=10, epochs=4), Progress(step=2, epochs=1, seconds=40)
    assert spent(config, progress) == 0.4
    assert spent(config, progress, reserve=10) == 0.5


@pytest.mark.parametrize(
    ("losses", "plateau"),
    [
        ([5, 4, 3, 2.999, 2.99, 2.98, 2.9], 6),
        ([*(5 * 0.98**step for step in range(30)), *[2.78] * 20], 40),  # a long run waits for a quarter of its steps
    ],
)
def test_only_gains_of_a_hundredth_put_off_the_annealing(losses, plateau):
    progress = Progress()
    for progress.step, loss in enumerate(losses, 1):
        progress.note_validation(loss, 0, TrainingConfig())
    assert progress.plateau_step == plateau


def test_a_small_task_is_learnt_through_the_command_line(trained):
    assert ok("translate", "--model", trained, stdin="一二三\n六五\n").out == "three two one\nfive six\n"
    scores = json.loads(ok("eval", "--model", trained, "--json").out)
    assert scores["bleu"] > 90
    assert scores["bleu"] == pytest.approx(max(event["bleu"] for event in events(trained, "valid")))


def test_progress_is_plain_lines_and_a_log_when_not_on_a_terminal(task, tmp_path):
    result = ok("train", "--config", task)
    assert result.out == ""
    assert "\x1b" not in result.err
    assert "tokens/s" in result.err
    run = tmp_path / "runs/tiny"
    assert [event["step"] for event in events(run, "valid")] == [4, 8, 12]
    assert events(run, "train")[-1]["step"] == 12
    assert events(run, "start")[0]["dropped"] == {}


def test_a_terminal_gets_a_live_bar(task):
    terminal, child = pty.openpty()
    command = [*S2S, "train", "--config", task]
    with subprocess.Popen(command, stderr=child, env=os.environ | {"TERM": "xterm", "COLUMNS": "120"}) as training:
        os.close(child)
        screen = b""
        with suppress(OSError):  # how Linux reports that the other end has closed
            while block := os.read(terminal, 4096):
                screen += block
    os.close(terminal)
    assert training.returncode == 0
    assert all(part in screen.decode() for part in ("━", "tokens/s", "left", "→"))


def test_the_best_model_is_kept_and_not_the_last(task, tmp_path, monkeypatch):
    bleus = iter([10.0, 30.0, 20.0])
    monkeypatch.setattr("s2s_cli.evaluation.metrics.Scorer.bleu", lambda self, lines: next(bleus))
    assert "step 8, BLEU 30.00" in ok("train", "--config", task).err
    checkpoint = safetensors.numpy.load_file(tmp_path / "runs/tiny/checkpoints/step-000000008.safetensors")
    for name, weight in weights(tmp_path / "runs/tiny").items():
        assert np.array_equal(weight, checkpoint[f"model/{name}"])


def test_an_epoch_budget_shows_every_pair_that_often(task, tmp_path):
    ok(
        "train",
        "--config",
        task,
        *sets("training.steps=null", "training.epochs=2", "training.batch_tokens=null", "training.batch_sentences=50"),
    )
    run = tmp_path / "runs/tiny"
    assert events(run, "valid")[-1]["step"] == 2 * -(-events(run, "start")[0]["pairs"] // 50)


def test_a_time_budget_bounds_the_command_and_can_be_raised(task, tmp_path, monkeypatch):
    clock, update = [0.0], Trainer._update

    def update_in_one_second(*arguments):
        clock[0] += 1
        return update(*arguments)

    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    monkeypatch.setattr(Trainer, "_update", update_in_one_second)
    monkeypatch.setattr("s2s_cli.training.validation.SAVING_TOKENS", 0)
    command = ["train", "--config", task, *sets("training.steps=null", "training.validate_every=100")]

    ok(*command, *sets("training.time=20s"))
    assert 15 <= clock[0] < 20
    assert "has finished" in ok(*command, *sets("training.time=20s")).err
    ok(*command, *sets("training.time=40s"))
    assert 30 <= clock[0] < 40


def test_a_slow_first_update_does_not_end_a_timed_run(task, monkeypatch):
    clock, update = [0.0], Trainer._update

    def warm_up_for_five_seconds(*arguments):
        clock[0] += 1 if clock[0] else 5
        return update(*arguments)

    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    monkeypatch.setattr(Trainer, "_update", warm_up_for_five_seconds)
    ok("train", "--config", task, *sets("training.steps=null", "training.validate_every=100", "training.time=60s"))
    assert 30 <= clock[0] < 60


def test_with_no_budget_training_anneals_and_stops_after_validation_stalls(task, tmp_path, monkeypatch):
    monkeypatch.setattr("s2s_cli.training.validation.negative_log_likelihood", lambda model, batch: 1.0)
    command = ["train", "--config", task, *sets("training.steps=null", "training.patience=2")]
    ok(*command)
    # Validations at 4, 8 and 12 make the plateau; 30% more steps anneal.
    assert events(tmp_path / "runs/tiny", "valid")[-1]["step"] == 16
    assert events(tmp_path / "runs/tiny", "train")[-1]["learning_rate"] == pytest.approx(0.01 / 4)
    assert "has finished" in ok(*command).err


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_accumulated_batches_equal_one_large_batch(task, tmp_path, architecture):
    common = sets(
        *(f"model.{setting}" for setting in (f"type={architecture}", "dropout=0", "word_dropout=0")),
        *(f"training.{setting}" for setting in ("optimizer=sgd", "learning_rate=1", "steps=2", "batch_tokens=null")),
        "training.precision=fp32",
    )
    ok("train", "--config", task, "--output", "large", *common, *sets("training.batch_sentences=300"))
    ok(
        "train",
        "--config",
        task,
        "--output",
        "small",
        *common,
        *sets("training.batch_sentences=60", "training.accumulate=5"),
    )
    torch.testing.assert_close(weights(tmp_path / "small"), weights(tmp_path / "large"))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_batch_that_is_out_of_memory_is_done_in_parts_with_the_same_result(task, architecture, monkeypatch):
    settings = sets(f"model.type={architecture}", "model.dropout=0", "model.word_dropout=0", "training.precision=fp32")
    settings += sets("training.optimizer=sgd", "training.learning_rate=1", "training.steps=3")
    ok("train", "--config", task, "--output", "whole", *settings)
    forward, most = TrainingLoss.forward, 40

    def within_memory(loss, source, target):
        if target.numel() > most:
            raise torch.OutOfMemoryError
        return forward(loss, source, target)

    monkeypatch.setattr(TrainingLoss, "forward", within_memory)
    assert "smaller parts" in ok("train", "--config", task, "--output", "parts", *settings).err
    torch.testing.assert_close(weights("parts"), weights("whole"))
    most = 1
    assert "out of memory. Lower" in refused("train", "--config", task, *settings)


@pytest.mark.parametrize(
    "settings",
    [
        "training.steps=120 training.optimizer=adamw training.learning_rate=null",
        "training.steps=40 training.precision=bf16",
        "training.steps=40 tokenizer.joint=true",
    ],
)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_other_settings_learn(task, tmp_path, architecture, settings):
    ok("train", "--config", task, *sets(f"model.type={architecture}", *settings.split()))
    first, *_, last = events(tmp_path / "runs/tiny", "valid")
    assert last["loss"] < 0.7 * first["loss"]


@pytest.mark.parametrize("paper", ["sutskever2014", "cho2014"])
def test_the_papers_recipes_train_when_narrowed(task, tmp_path, paper):
    ok(
        *("train", "--config", ROOT / f"configs/{paper}.yaml"),
        *sets("data.train=train.tsv", "data.valid=null", "data.test=null", "training.epochs=null"),
        *sets("training.halve_after=100", "training.devices=1", "training.threads=1", "data.drop_duplicates=false"),
        *sets("model.hidden_size=32", "model.embedding_size=32", "training.steps=300", "training.validate_every=30"),
    )
    losses = [event["loss"] for event in events(tmp_path / "runs" / paper, "valid")]
    assert min(losses) < 0.9 * losses[0]


def test_a_missing_bleu_tokenizer_is_found_before_training(task, tmp_path, monkeypatch):
    monkeypatch.setattr("sacrebleu.tokenizers.tokenizer_ja_mecab.MeCab", None)
    assert "pip install 'sacrebleu[ja]'" in refused("train", "--config", task, *sets("data.target_lang=ja"))
    assert not (tmp_path / "runs/tiny/s2s-run.json").exists()


def test_threads_can_be_limited_and_changed_on_resuming(task):
    assert "on 1 CPU thread in" in ok("train", "--config", task, "--threads", 1).err
    assert "on 2 CPU threads" in ok("train", "--config", task, "--threads", 2, *sets("training.steps=13")).err
