"""Each fast path against the plain PyTorch operation."""

from unittest import mock

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import NEEDS_GPU, model_config, random_model
from hypothesis import given
from hypothesis import strategies as st

from s2s_cli.cli.app import skip_last_collection
from s2s_cli.config.schema import TrainingConfig
from s2s_cli.models.cells import ENCODER_CELLS
from s2s_cli.models.dropout import Dropout
from s2s_cli.models.fused import fused_recurrence
from s2s_cli.models.hardware import Hardware
from s2s_cli.models.products import repeated_product
from s2s_cli.models.shapes import Linear
from s2s_cli.models.transformer import dot_product_attention
from s2s_cli.text.tokenizer import Lexicon, Tokenizers
from s2s_cli.training.batches import Batch
from s2s_cli.training.loss import TrainingLoss, cross_entropy_gradients
from s2s_cli.training.muon import POLYNOMIALS, Muon, orthogonalize
from s2s_cli.training.ranks import Ranks
from s2s_cli.training.sampling import sample_vocabulary

PRECISIONS = pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.03)])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def relative_error(actual, expected):
    return (actual.double() - expected).norm() / expected.norm()


@PRECISIONS
def test_repeated_product_has_the_values_and_gradients_of_linear(dtype, tolerance):
    weight, first = torch.randn(24, 8).mul(0.3).requires_grad_(), torch.randn(5, 8, requires_grad=True)

    def unroll(product):
        h = first
        for _ in range(4):
            h = product(h).tanh().unflatten(1, (3, 8)).mean(1) + h
        return h, *torch.autograd.grad(h.square().sum(), (weight, first))

    with Hardware(torch.device("cpu"), bf16=dtype == torch.bfloat16).autocast():
        product = repeated_product(weight)
    for actual, expected in zip(unroll(product), unroll(lambda h: F.linear(h, weight)), strict=True):
        assert actual.dtype == torch.float32
        assert relative_error(actual, expected) < tolerance


@PRECISIONS
@pytest.mark.parametrize(("tokens", "smoothing"), [(1, 0.0), (1300, 0.1)])
def test_chunked_loss_has_the_gradients_of_cross_entropy(tokens, smoothing, dtype, tolerance):
    inputs = [torch.randn(shape).mul(0.5).requires_grad_() for shape in ((tokens, 8), (50, 8), (50,))]
    labels, real = torch.randint(50, (tokens,)), torch.arange(tokens) < 1000
    counted = F.linear(*inputs)[real], labels[real]
    expected = torch.autograd.grad(F.cross_entropy(*counted, reduction="sum", label_smoothing=smoothing), inputs)

    loss, gradients = cross_entropy_gradients(*inputs, labels, real, torch.full((50,), smoothing / 50), dtype)

    assert relative_error(loss, F.cross_entropy(*counted, reduction="sum")) < tolerance
    assert max(map(relative_error, gradients, expected, strict=True)) < tolerance


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-3), (torch.bfloat16, 0.15)])
@pytest.mark.parametrize("shape", [(96, 32), (32, 96), (32, 32)])
def test_orthogonalize_applies_the_polynomials_to_the_singular_values(shape, dtype, tolerance):
    x = torch.randn(shape) * 1e-4
    u, s, v = torch.linalg.svd(x.double(), full_matrices=False)
    s = s / (1.02 * s.square().norm()) ** 0.5
    for a, b, c in POLYNOMIALS:
        s = a * s + b * s**3 + c * s**5

    for result in orthogonalize(torch.stack([x, 1000 * x]).to(dtype)):
        assert relative_error(result, u * s @ v) < tolerance


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@given(rank=st.integers(0, 64), falloff=st.floats(0, 3), seed=st.integers(0, 1000))
def test_orthogonalize_is_stable_whatever_the_singular_values(dtype, rank, falloff, seed):
    torch.manual_seed(seed)
    x = torch.randn(192, rank) * torch.arange(1, rank + 1) ** -falloff @ torch.randn(rank, 64)
    assert torch.linalg.matrix_norm(orthogonalize(x[None].to(dtype)).float(), 2) < 1.5


def test_muon_moves_as_torchs_muon_does():
    shapes = [(96, 32), (32, 96), (96, 32), (16, 64)]
    ours, theirs = ([torch.zeros(shape, requires_grad=True) for shape in shapes] for _ in range(2))
    optimizers = [
        Muon(ours, 0.01, 0.1, torch.float32, Ranks()),
        torch.optim.Muon(theirs, 0.01, 0.1, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
    ]
    for _ in range(3):
        for our, their in zip(ours, theirs, strict=True):
            our.grad = torch.randn_like(our)
            their.grad = our.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    # Their polynomials differ, and so does how near to 1 they bring each singular value.
    for our, their in zip(ours, theirs, strict=True):
        assert torch.cosine_similarity(our.flatten(), their.flatten(), 0) > 0.9
        assert 0.8 < our.norm() / their.norm() < 1.5


def test_dropout_drops_its_rate_keeps_the_mean_and_varies():
    dropout, x = Dropout(0.3), torch.ones(300, 7, 100)
    first, second = dropout(x), dropout(x)
    assert (first == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert first.mean() == pytest.approx(1, abs=0.01)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(0.3 * 0.3, abs=0.01)
    assert dropout.eval()(x) is x


@PRECISIONS
@pytest.mark.parametrize(("length", "masked"), [(5, True), (5, False), (16, True), (21, True)])
def test_attention_is_torchs(dtype, tolerance, length, masked):
    inputs = torch.randn(2, 4, 24), torch.randn(2, length, 24), torch.randn(2, length, 24)
    mask = torch.full((4, length), -torch.inf).triu(2) if masked else None
    with Hardware(torch.device("cpu"), bf16=dtype == torch.bfloat16).autocast():
        actual = dot_product_attention(*inputs, mask, 3)
    expected = F.scaled_dot_product_attention(*(x.view(2, -1, 3, 8).transpose(1, 2) for x in inputs), mask)
    assert relative_error(actual, expected.transpose(1, 2).flatten(2)) < tolerance


@pytest.mark.parametrize("rows", [3, 32, 37])
def test_rows_of_zeros_change_no_value_or_gradient_of_a_product(rows):
    linear, x = Linear(8, 5), torch.randn(rows, 3, 8, requires_grad=True)
    with Hardware(torch.device("cpu"), bf16=True).autocast():
        ours = linear(x)
    results = [(y, *torch.autograd.grad(y.square().sum(), (x, *linear.parameters()))) for y in (ours, linear(x))]
    assert max(map(relative_error, *results, strict=True)) < 0.03


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NEEDS_GPU)])
@pytest.mark.parametrize("lengths", [None, [4, 1, 3]])
@pytest.mark.parametrize("cell", ["rnn", "gru", "lstm"])
def test_the_fused_operator_has_the_values_and_gradients_of_the_loop(cell, lengths, device, monkeypatch):
    layer = ENCODER_CELLS[cell](5, 6).to(device)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    shapes = [(3, 4, 5), (3, layer.gates * 6), *[(3, 6)] * layer.state_parts]
    x, context, *state = inputs = [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]
    ends = torch.tensor(lengths or [4] * 3, device=device)

    def results(fused_devices):
        monkeypatch.setattr("s2s_cli.models.cells.FUSED_DEVICES", fused_devices)
        outputs, last = layer(x, tuple(state), context, ends if lengths else None)
        values = [outputs[torch.arange(4, device=device) < ends[:, None]], *last]
        total = sum(value.square().sum() for value in values)
        return [*values, *torch.autograd.grad(total, [*inputs, *layer.parameters()])]

    with mock.patch("s2s_cli.models.cells.fused_recurrence", wraps=fused_recurrence) as fused:
        errors = list(map(relative_error, results([device]), results([]), strict=True))
    assert fused.call_count == 1
    assert max(errors) < (1e-5 if device == "cpu" else 0.01)  # cuDNN multiplies in TF32


@given(seed=st.integers(0, 1000), share=st.floats(0.05, 1), labels=st.lists(st.integers(0, 199), min_size=1))
def test_a_sample_of_the_vocabulary_has_each_label_for_itself_alone(seed, share, labels):
    size = max(round(200 * share), 2 * len(set(labels)))
    sample = sample_vocabulary(np.arange(200), share, np.array(labels), [seed])
    if size >= 200:
        assert sample is None
    else:
        assert sample.tokens.tolist() == sorted(set(sample.tokens)) and len(sample.tokens) == size
        assert sample.weights[np.isin(sample.tokens, labels)].tolist() == [1] * len(set(labels))


def test_the_sampled_softmax_has_the_exact_ones_gradients_on_average():
    letters = Lexicon("char", [chr(0x4E00 + number) for number in range(300)])
    model = random_model(model_config("transformer"), Tokenizers(letters, letters))
    batch = Batch(np.array([[5, 6, 7], [8, 9, 0]]), np.array([[2, 10, 290, 3], [2, 150, 3, 0]]))

    def mean_gradient(share, samples):
        config = TrainingConfig(softmax_share=share, label_smoothing=0.2)
        loss = TrainingLoss(model, config, Hardware(torch.device("cpu"), bf16=False), np.arange(len(letters)))
        total = sum(loss(*map(torch.from_numpy, loss.inputs(batch, [seed]))) for seed in range(samples)) / samples
        return torch.cat([each.flatten() for each in torch.autograd.grad(total, list(model.parameters()))])

    exact = mean_gradient(1, 1)
    assert relative_error(mean_gradient(0.33, 100), exact) < 0.05 < relative_error(mean_gradient(0.33, 1), exact)


@pytest.mark.parametrize(("modules", "skipped"), [({}, True), ({"triton": None}, False)])
def test_the_last_collection_is_skipped_unless_triton_would_report_leaks(modules, skipped):
    with mock.patch("s2s_cli.cli.app.sys", modules=modules), mock.patch("gc.freeze") as freeze:
        skip_last_collection()
    assert freeze.called == skipped
