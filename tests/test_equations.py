"""Each architecture against plain NumPy transcriptions of its equations, one sentence and one token at a time."""

import numpy as np
import pytest
import torch
from helpers import CELLS, model_config, random_model

from s2s_cli.models.cells import Gru, Lstm, Rnn
from s2s_cli.text.tokenizer import PAD, START

SOURCES = [[4, 9, 5, 11, 6], [7, 8], [10]]
TARGET = [START, 5, 13, 4, 8]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def f(w, layer, cell, x, h, m, Cc=0):
    """One step of one layer. Returns h and the LSTM's memory cell m."""
    Wx, U = w[f"{layer}.input.weight"] @ x + w[f"{layer}.input.bias"], w[f"{layer}.recurrent"]
    if cell == "rnn":
        return np.tanh(Wx + U @ h + Cc), m
    if cell == "lstm":
        i, o, forget, g = np.split(Wx + U @ h + Cc, 4)
        m = sigmoid(forget) * m + sigmoid(i) * np.tanh(g)
        return sigmoid(o) * np.tanh(m), m
    (Wz, Wr, Wn), (Uz, Ur, Un) = np.split(Wx, 3), np.split(U, 3)
    Cz, Cr, Cn = np.split(Cc + np.zeros_like(Wx), 3)
    bz, br, bn = np.split(w[f"{layer}.recurrent_bias"], 3) if cell == "gru" else (0, 0, 0)
    z, r = sigmoid(Wz + Uz @ h + Cz + bz), sigmoid(Wr + Ur @ h + Cr + br)
    if cell == "gru":
        candidate = np.tanh(Wn + Cn + r * (Un @ h + bn))
    elif not layer.startswith("decoder.layers"):
        candidate = np.tanh(Wn + Un @ (r * h) + Cn)
    else:
        candidate = np.tanh(Wn + r * (Un @ h + Cn))
    return z * h + (1 - z) * candidate, m


def softmax(x):
    return np.exp(x - x.max()) / np.exp(x - x.max()).sum()


def norm(w, name, x):
    return (x - x.mean()) / np.sqrt(x.var() + 1e-5) * w[f"{name}.weight"] + w[f"{name}.bias"]


def embed(w, config, side, token):
    vector = w[f"{side}_embedding.weight"][token]
    scale = (0.16 if config.type == "transformer" else 0.4) * len(vector) ** 0.5
    return vector * (scale if config.init == "scaled" else 1)


def run_stack(w, config, name, x, states, Ccs=None):
    for depth, (h, m) in enumerate(states):
        states[depth] = f(w, f"{name}.layers.{depth}", config.cell, x, h, m, Ccs[depth] if Ccs else 0)
        x = states[depth][0]
    return x


def encoder(w, config, source):
    states = [(np.zeros(config.hidden_size), np.zeros(config.hidden_size))] * config.layers
    for token in reversed(source) if config.reverse_source else source:
        run_stack(w, config, "encoder", embed(w, config, "source", token), states)
    return states


def context(w, config, name, h):
    if config.context == "last":
        return h
    projected = w[f"{name}.0.weight"] @ h
    return projected if config.cell == "lstm" else np.tanh(projected)


def g(w, config, x, c=None):
    if config.output == "linear":
        return w["output_embedding.weight"] @ (x if c is None else np.concatenate([x, c])) + w["output_bias"]
    s = w["readout.input.weight"] @ x + w["readout.input.bias"] + (0 if c is None else w["readout.context.weight"] @ c)
    if config.output == "maxout":
        s = np.maximum(s[0::2], s[1::2])
        return w["output_embedding.weight"] @ w["readout.final.weight"] @ s + w["output_bias"]
    return w["target_embedding.weight"] @ norm(w, "readout.final", s) + w["output_bias"]


def framework1(w, config, source):
    states = []
    for depth, (h, m) in enumerate(encoder(w, config, source)):
        if config.cell == "lstm":
            names = f"contexts.{2 * depth}", f"contexts.{2 * depth + 1}"
            states.append((context(w, config, names[0], h), context(w, config, names[1], m)))
        else:
            states.append((context(w, config, f"contexts.{depth}", h), None))
    return [g(w, config, run_stack(w, config, "decoder", embed(w, config, "target", y), states)) for y in TARGET]


def framework2(w, config, source):
    c = context(w, config, "context", encoder(w, config, source)[-1][0])
    states = [(np.tanh(w[f"initial.{depth}.weight"] @ c), 0) for depth in range(config.layers)]
    Ccs = [w[f"steering.{depth}.weight"] @ c for depth in range(config.layers)]
    logits = []
    for y in TARGET:
        e = embed(w, config, "target", y)
        logits.append(g(w, config, np.concatenate([run_stack(w, config, "decoder", e, states, Ccs), e]), c))
    return logits


def attention(w, config, source):
    def read(layer, xs):
        state = np.zeros(config.hidden_size), np.zeros(config.hidden_size)
        return [(state := f(w, layer, config.cell, x, *state))[0] for x in xs]

    h = [embed(w, config, "source", token) for token in source]
    for depth in range(config.layers):
        h = np.hstack([read(f"encoder.forwards.{depth}", h), read(f"encoder.backwards.{depth}", h[::-1])[::-1]])
    s, m, logits = np.tanh(w["initial.weight"] @ h[0, config.hidden_size :] + w["initial.bias"]), 0, []
    for y in TARGET:
        e = embed(w, config, "target", y)
        query = w["state_query.weight"] @ s + w["token_query.weight"] @ e + w["token_query.bias"]
        c = softmax(np.tanh(query + h @ w["key.weight"].T) @ w["energy"]) @ h
        s, m = f(w, "decoder", config.cell, e, s, m, w["steering.weight"] @ c)
        logits.append(g(w, config, np.concatenate([s, e, c])))
    return logits


def transformer(w, config, source):
    size = config.hidden_size // config.heads
    speeds = 10000 ** -(np.arange(size // 2) / (size // 2))

    def embedded(side, tokens):
        marks = (np.tile([*np.cos(t * speeds), *np.sin(t * speeds)], config.heads) for t in range(len(tokens)))
        return np.array([embed(w, config, side, token) + 0.08 * next(marks) for token in tokens])

    def normed(name, xs):
        return np.array([norm(w, name, x) for x in xs])

    def inputs(name, xs):
        return normed(f"{name}.norm", xs) @ w[f"{name}.input.weight"].T

    def heads(xs, parts):
        return xs.reshape(len(xs), parts, config.heads, size).transpose(1, 2, 0, 3)  # [parts, heads, T, size]

    def rotated(x):
        pairs = (x[..., : size // 2] + 1j * x[..., size // 2 :]) * np.exp(1j * np.outer(range(x.shape[1]), speeds))
        return np.concatenate([pairs.real, pairs.imag], -1)

    def attend(name, q, k, v, causal=False):
        def at(t, head, end):
            return softmax(k[head, :end] @ q[head, t] / size**0.5) @ v[head, :end]

        mixed = [[at(t, head, t + 1 if causal else None) for head in range(config.heads)] for t in range(q.shape[1])]
        return np.reshape(mixed, (q.shape[1], -1)) @ w[f"{name}.output.weight"].T

    def self_attention(layer, xs, causal):
        q, k, v = heads(inputs(f"{layer}.self_attention", xs), 3)
        return attend(f"{layer}.self_attention", rotated(q), rotated(k), v, causal)

    def feed_forward(layer, xs):
        return inputs(f"{layer}.feed_forward", xs).clip(0) @ w[f"{layer}.feed_forward.output.weight"].T

    x, y = embedded("source", source), embedded("target", TARGET)
    for layer in (f"encoder.{depth}" for depth in range(config.layers)):
        x += self_attention(layer, x, causal=False)
        x += feed_forward(layer, x)
    for layer in (f"decoder.{depth}" for depth in range(config.decoder_layers)):
        y += self_attention(layer, y, causal=True)
        k, v = heads(normed("encoder_norm", x) @ w[f"{layer}.source.weight"].T, 2)
        y += attend(f"{layer}.source_attention", *heads(inputs(f"{layer}.source_attention", y), 1), k, v)
        y += feed_forward(layer, y)
    return normed("decoder_norm", y) @ w["target_embedding.weight"].T + w["output_bias"]


def check_a_padded_batch(equations, **settings):
    config = model_config(type=equations.__name__, **settings)
    model = random_model(config)
    weights = {name: tensor.double().numpy() for name, tensor in model.state_dict().items()}
    padded = torch.tensor([source + [PAD] * (5 - len(source)) for source in SOURCES])

    hidden, _ = model.decode(torch.tensor([TARGET] * len(SOURCES)), model.encode(padded))

    expected = [equations(weights, config, source) for source in SOURCES]
    np.testing.assert_allclose(model.project(hidden).detach(), expected, atol=2e-4)


@pytest.mark.parametrize("output", ["tied", "linear", "maxout"])
@pytest.mark.parametrize(
    "shape",
    [
        {"layers": 1, "reverse_source": False, "init": "uniform"},
        {"layers": 3, "reverse_source": True},
        {"layers": 2, "context": "projected", "context_size": 4},
    ],
)
@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("equations", [framework1, framework2])
def test_the_frameworks_follow_their_equations(equations, cell, shape, output):
    check_a_padded_batch(equations, cell=cell, output=output, **shape)


@pytest.mark.parametrize(("layers", "output"), [(1, "tied"), (2, "maxout"), (1, "linear")])
@pytest.mark.parametrize("cell", CELLS)
def test_attention_follows_its_equations(cell, layers, output):
    check_a_padded_batch(attention, cell=cell, layers=layers, output=output)


@pytest.mark.parametrize("heads", [1, 3])
def test_the_transformer_follows_its_equations(heads):
    check_a_padded_batch(transformer, layers=2, heads=heads)


@pytest.mark.parametrize(
    ("ours", "theirs", "order"),
    [(Rnn, torch.nn.RNN, [0]), (Lstm, torch.nn.LSTM, [0, 3, 1, 2]), (Gru, torch.nn.GRU, [1, 0, 2])],
)
def test_cells_and_their_gradients_equal_torchs(ours, theirs, order):
    torch.manual_seed(0)
    layer, reference = ours(3, 4), theirs(3, 4, batch_first=True)

    def reordered(tensor):
        return torch.cat([tensor.chunk(len(order))[gate] for gate in order])

    with torch.no_grad():
        layer.input.weight.copy_(reordered(reference.weight_ih_l0))
        layer.input.bias.copy_(reordered(reference.bias_ih_l0))
        layer.recurrent.copy_(reordered(reference.weight_hh_l0))
        if ours is Gru:
            layer.recurrent_bias.copy_(reordered(reference.bias_hh_l0))
        else:
            reference.bias_hh_l0.zero_()
    x = torch.randn(2, 6, 3)
    actual, expected = layer(x)[0], reference(x)[0]
    (actual.square().sum() + expected.square().sum()).backward()

    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(layer.recurrent.grad, reordered(reference.weight_hh_l0.grad))
    torch.testing.assert_close(layer.input.weight.grad, reordered(reference.weight_ih_l0.grad))
