"""Several processes, and killing them. These runs are real processes throughout."""

import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import pytest
import torch
from helpers import ARCHITECTURES, S2S, engine_of, events, ok, outcome, sets, weights, write_task
from hypothesis import given
from hypothesis import strategies as st

from s2s_cli.allocator import collector_paused
from s2s_cli.storage.run_folder import RunFolder
from s2s_cli.training.helpers import Channels
from s2s_cli.training.shared_memory import SharedMemory
from s2s_cli.training.validation import Validator

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds processes through /proc")

PLAIN = sets("model.dropout=0", "model.word_dropout=0", "training.precision=fp32", "training.batch_tokens=null")


@pytest.fixture
def train(tmp_path):
    return ["train", "--config", str(write_task(tmp_path, pairs=100))]


def start(*arguments):
    return subprocess.Popen([*S2S, *map(str, arguments)], stderr=subprocess.PIPE, text=True)


def wait_for(condition, training):
    while not condition():
        assert training.poll() is None, training.stderr.read()
        time.sleep(0.005)


def helpers_of(training):
    return [int(pid) for pid in Path(f"/proc/{training.pid}/task/{training.pid}/children").read_text().split()]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_two_ranks_match_one_with_accumulation(train, architecture, monkeypatch):
    """Each update is over all the pairs, and the last batch has one row, which leaves a rank with none."""
    common = [*train, *PLAIN, *sets(f"model.type={architecture}", "data.valid=train.tsv", "training.steps=3")]
    common += sets("training.join=0", "training.weight_decay=0.1")
    common += sets("training.optimizer=" + ("muon" if architecture == "transformer" else "sgd"))
    with collector_paused():
        ok(*common, "--output", "two", "--devices", 2, *sets("training.batch_sentences=99", "training.accumulate=2"))
        assert not any("gloo" in file.read_text() for file in Path("/proc/self/task").glob("*/comm"))
    monkeypatch.setattr("s2s_cli.training.launch.Exporter", mock.MagicMock())
    monkeypatch.setattr(Validator, "_engine", lambda validator: engine_of(validator._model))
    ok(*common, "--output", "one", *sets("training.batch_sentences=25", "training.accumulate=4"))
    torch.testing.assert_close(weights("two"), weights("one"), atol=2e-5, rtol=0)
    assert events("two", "valid")[0]["loss"] == pytest.approx(events("one", "valid")[0]["loss"], rel=1e-4)


def test_killing_any_rank_at_any_moment_loses_nothing(train):
    command = [*train, "--devices", 2, *sets("training.steps=60", "training.validate_every=3")]
    run, rng = RunFolder(Path("runs/tiny")), random.Random(0)
    ok(*command, "--output", "whole")

    with start(*command) as training:  # while it exports
        wait_for(lambda: len(helpers_of(training)) == 2, training)
        training.kill()
    for victim, number, code in [(0, signal.SIGKILL, -9), (1, signal.SIGKILL, 2), (1, signal.SIGTERM, 143)]:
        before = run.checkpoint_files()
        with start(*command) as training:
            wait_for(lambda before=before: run.checkpoint_files()[:1] != before[:1], training)
            time.sleep(rng.random() / 20)
            os.kill([training.pid, *helpers_of(training)][victim], number)
            assert "Traceback" not in training.stderr.read()  # which ends only when all ranks have
        assert training.returncode == code

    with start(*command) as training:
        while training.poll() is None:
            assert ok("translate", "--model", run.path, stdin="一二\n").out.strip()
            time.sleep(0.1)
    assert training.returncode == 0
    assert outcome(run.path) == outcome("whole")
    assert not list(run.path.rglob("*.partial"))
    assert "Resuming from step 60" in ok(*command, "--devices", 1, *sets("training.steps=62")).err


def test_two_torchrun_nodes_agree_on_a_time_budget(train):
    ok(*train)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nnodes=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    seconds = RunFolder(Path("runs/tiny")).record().progress["seconds"] + 9
    command = [
        "-m",
        "s2s_cli",
        *train,
        *sets("training.steps=null", "training.devices=null", f"training.time={seconds}s"),
    ]
    options = {"env": os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, "stderr": subprocess.PIPE, "text": True}
    nodes = [subprocess.Popen([*launch, f"--node-rank={rank}", *command], **options) for rank in (0, 1)]
    leader, other = (node.communicate(timeout=120)[1] for node in nodes)
    assert [node.returncode for node in nodes] == [0, 0], leader + other
    assert all(part in leader and part not in other for part in ("Resuming from step 12", "2 processes", "Finished"))


@given(lengths=st.lists(st.integers(0, 9), min_size=2, max_size=4))
def test_shared_memory_sums_and_exchanges_vectors_longer_than_its_rows(lengths):
    size, values = len(lengths), [torch.arange(10.0) + 100 * rank for rank in range(len(lengths))]
    expected = [value[:length].bfloat16() for value, length in zip(values, lengths, strict=True)]

    def work(rank):
        ends = [ours for ours, _ in pairs] if rank == 0 else [pairs[rank - 1][1]]
        memory = SharedMemory(Channels(file.fileno(), [end.fileno() for end in ends]), rank, size)
        total, vectors = values[rank].clone(), [each * (number == rank) for number, each in enumerate(expected)]
        memory.add_up(total)
        memory.exchange(vectors)
        return total, vectors

    with ExitStack() as stack, mock.patch("s2s_cli.training.shared_memory.ROW_BYTES", 8):
        file = stack.enter_context(tempfile.TemporaryFile())
        pairs = [list(map(stack.enter_context, socket.socketpair())) for _ in range(size - 1)]
        results = list(stack.enter_context(ThreadPoolExecutor(size)).map(work, range(size)))
    torch.testing.assert_close(results, [(sum(values), expected)] * size, atol=0, rtol=0)
