"""What a GPU does otherwise than a CPU. Tests with `cuda` in their names need one."""

import copy
from unittest import mock

import numpy as np
import pytest
import torch
from helpers import ARCHITECTURES, CELLS, NEEDS_GPU, model_config, ok, random_model, sets, weights, write_task
from hypothesis import given
from hypothesis import strategies as st

from s2s_cli.config.schema import TrainingConfig
from s2s_cli.models.hardware import Hardware
from s2s_cli.text.tokenizer import END
from s2s_cli.training.batches import Corpus, Sequences
from s2s_cli.training.gradients import Gradients
from s2s_cli.training.loss import negative_log_likelihood
from s2s_cli.training.ranks import Ranks
from s2s_cli.training.replay import with_common_shape

MODELS = [("transformer", "gru"), *((type, cell) for type in ARCHITECTURES[:3] for cell in CELLS)]


def random_epoch(pairs, longest, seed=0):
    random = np.random.default_rng(seed)
    sides = [[random.integers(END + 1, 12, random.integers(1, longest + 1)) for _ in range(pairs)] for _ in range(2)]
    return Corpus(*map(Sequences.of, sides), np.ones(pairs, np.float32)).epoch([0])


def learner(model, device, **settings):
    """A function from an update's batches to its loss and gradient, for a copy of the model."""
    model, hardware = copy.deepcopy(model).to(device).train(), Hardware(torch.device(device), bf16=False)
    gradients = Gradients(model, TrainingConfig(**{"softmax_share": 1} | settings), hardware, Ranks(), np.arange(14))

    def update(epoch, batches, step=0):
        model.zero_grad(set_to_none=False)
        loss = gradients.compute(epoch, batches, step)
        return float(loss), torch.cat([weight.grad.flatten() for weight in model.parameters()]).cpu()

    return update


def assert_alike(actual, expected):
    assert actual[0] == pytest.approx(expected[0], rel=2e-3)
    assert (actual[1] - expected[1]).norm() < 0.01 * expected[1].norm()  # cuDNN multiplies in TF32


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@given(pairs=st.integers(1, 40), longest=st.integers(1, 20), seed=st.integers(0, 100))
def test_a_common_shape_adds_under_a_quarter_to_each_size_and_nothing_to_the_loss(architecture, pairs, longest, seed):
    batch, model = random_epoch(pairs, longest, seed).batch(np.arange(pairs)), random_model(model_config(architecture))
    padded = with_common_shape(batch)
    assert all(np.all(np.divide(new.shape, old.shape) < 1.25) for new, old in zip(padded, batch, strict=True))
    torch.testing.assert_close(negative_log_likelihood(model, padded), negative_log_likelihood(model, batch))


@NEEDS_GPU
@pytest.mark.parametrize(("architecture", "cell"), MODELS)
def test_cuda_graphs_give_the_gradients_of_a_cpu(architecture, cell):
    model, epoch = random_model(model_config(architecture, cell=cell)), random_epoch(400, 10)
    gpu, cpu = learner(model, "cuda"), learner(model, "cpu")
    graph = torch.cuda.CUDAGraph
    with mock.patch.object(graph, "replay", autospec=True, side_effect=graph.replay) as replay:
        for start in range(0, 400, 50):
            batches = np.split(np.arange(start, start + 50), [29])
            assert_alike(gpu(epoch, batches), cpu(epoch, batches))
    assert replay.call_count >= 10


@NEEDS_GPU
def test_cuda_graphs_take_each_steps_own_dropout_and_sample():
    model = random_model(model_config("transformer", dropout=0.3, word_dropout=0.1))
    epoch, batches = random_epoch(1, 1), [np.arange(1)]
    replaying, losses = learner(model, "cuda", softmax_share=0.5), set()
    for step in range(5):
        result = replaying(epoch, batches, step)
        assert_alike(result, learner(model, "cuda", softmax_share=0.5)(epoch, batches, step))
        losses.add(result[0])
    assert len(losses) == 5


@NEEDS_GPU
def test_cuda_splits_a_batch_that_its_memory_cannot_hold():
    model = random_model(model_config("transformer", feed_forward_size=8192))
    epoch, small, large = random_epoch(2000, 20), [np.arange(8)], [np.arange(2000)]
    expected, update = learner(model, "cuda")(epoch, large), learner(model, "cuda")
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 2e9) / torch.cuda.mem_get_info()[1])
    try:
        with mock.patch("s2s_cli.training.gradients.log") as log:
            first, _, _, actual, last = (update(epoch, batches) for batches in (small, small, small, large, small))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert "smaller parts" in log.info.call_args[0][0]
    assert_alike(actual, expected)
    assert_alike(last, first)


@NEEDS_GPU
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_cuda_trains_a_model_that_resumes_and_translates_anywhere(tmp_path, architecture):
    config = write_task(tmp_path, pairs=1500)
    command = ["train", "--config", config, *sets(f"model.type={architecture}", "training.validate_every=175")]
    for device, steps in [("cuda", 10), ("cpu", 20), ("cuda", 350)]:
        ok(*command, *sets(f"training.device={device}", f"training.steps={steps}"))
    for device in ("cuda", "cpu"):
        assert ok("translate", "--device", device, "--beam", 2, stdin="一二\n三\n").out == "two one\nthree\n"


@NEEDS_GPU
@pytest.mark.parametrize("optimizer", ["muon", "adamw", "sgd", "adadelta"])
def test_cuda_updates_as_a_cpu_does(tmp_path, optimizer):
    settings = sets("model.dropout=0", "model.word_dropout=0", "training.precision=fp32", "training.validate_every=12")
    command = ["train", "--config", write_task(tmp_path), *settings, *sets(f"training.optimizer={optimizer}")]
    for device in ("cuda", "cpu"):
        ok(*command, "--output", device, *sets(f"training.device={device}"))
    on_gpu, on_cpu = (np.concatenate([each.ravel() for each in weights(run).values()]) for run in ("cuda", "cpu"))
    assert np.linalg.norm(on_gpu - on_cpu) < 0.002 * np.linalg.norm(on_cpu)
