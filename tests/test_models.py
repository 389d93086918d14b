"""Where c goes, and the laws that hold for every architecture."""

import pytest
import torch
from helpers import ARCHITECTURES, CELLS, LETTERS, model_config, random_model
from hypothesis import given
from hypothesis import strategies as st

from s2s_cli.models import build_model
from s2s_cli.models.base import State
from s2s_cli.text.tokenizer import PAD, START, Tokenizers

ONE, OTHER = torch.tensor([[4, 5, 6]]), torch.tensor([[9, 8]])
TARGET = torch.tensor([[START, 5, 6, 7]])
sentences = st.lists(st.integers(4, 11), min_size=1, max_size=7)


@pytest.mark.parametrize("cell", CELLS)
def test_c_reaches_framework1s_decoder_only_as_its_initial_state(cell):
    model = random_model(model_config(type="framework1", cell=cell, layers=2))
    one, other = model.encode(ONE), model.encode(OTHER)
    hidden = model.decode(TARGET, one)[0]

    assert not torch.allclose(model.decode(TARGET, other)[0], hidden)
    # With the initial state swapped in, no trace of the other source is left.
    assert torch.equal(model.decode(TARGET, other._replace(cache=one.cache))[0], hidden)
    assert one.memory == ()


@pytest.mark.parametrize("cell", CELLS)
def test_c_reaches_every_step_and_every_output_of_framework2(cell):
    model = random_model(model_config(type="framework2", cell=cell, layers=2))
    state, other = model.encode(ONE), model.encode(OTHER)
    assert not torch.allclose(state.cache[0], other.cache[0])

    for token in TARGET.split(1, 1):
        hidden, after = model.decode(token, state)
        # From the same h', another c at the layers gives another next h' in each of them,
        _, steered = model.decode(token, State(state.memory[:1] + other.memory[1:], state.cache))
        assert not any(torch.allclose(a, b) for a, b in zip(after.cache, steered.cache, strict=True))
        # and another c at the output gives another output from the same next h'.
        read, same = model.decode(token, State(other.memory[:1] + state.memory[1:], state.cache))
        assert all(torch.equal(a, b) for a, b in zip(after.cache, same.cache, strict=True))
        assert not torch.allclose(read, hidden)
        state = after


def test_framework1s_decoder_is_as_wide_as_c():
    model = random_model(model_config(type="framework1", hidden_size=100, context="projected", context_size=50))
    assert [part.shape for part in model.encode(ONE).cache] == [(1, 50)]
    assert model.decoder.layers[0].size == 50


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@given(cell=st.sampled_from(CELLS), target=sentences, cuts=st.sets(st.integers(1, 6)))
def test_decoding_whole_or_in_pieces_gives_the_same_states(architecture, cell, target, cuts):
    model = random_model(model_config(type=architecture, cell=cell, layers=2))
    tokens, state = torch.tensor([target]), model.encode(ONE)
    whole, final = model.decode(tokens, state)

    pieces = []
    for piece in tokens.tensor_split(sorted(cut for cut in cuts if cut < len(target)), 1):
        hidden, state = model.decode(piece, state)
        pieces.append(hidden)

    torch.testing.assert_close(torch.cat(pieces, 1), whole, atol=1e-4, rtol=0)
    torch.testing.assert_close(state.cache, final.cache, atol=1e-4, rtol=0)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@given(cell=st.sampled_from(CELLS), reverse=st.booleans(), source=sentences, padding=st.integers(1, 5))
def test_padding_never_reaches_the_output(architecture, cell, reverse, source, padding):
    model = random_model(model_config(type=architecture, cell=cell, layers=2, reverse_source=reverse))
    alone = model.encode(torch.tensor([source]))
    batch = model.encode(torch.tensor([source + [PAD] * padding, [4] * (len(source) + padding)]))

    together = model.decode(TARGET.repeat(2, 1), batch)[0]
    torch.testing.assert_close(together[:1], model.decode(TARGET, alone)[0], atol=1e-4, rtol=0)


def test_a_joint_vocabulary_has_one_embedding_matrix():
    model = random_model(model_config(), Tokenizers(LETTERS.target, LETTERS.target))
    assert [name for name in model.state_dict() if "embedding" in name] == ["target_embedding.weight"]
    assert torch.equal(model.embed_source(ONE), model.embed_target(ONE))


def test_sutskevers_initial_weights_are_uniform():
    config = model_config(type="framework1", cell="lstm", output="linear", init="uniform", hidden_size=64)
    weights = torch.cat([weight.flatten() for weight in build_model(config, LETTERS).parameters()]).detach()
    assert weights.abs().max() <= 0.08
    assert weights.std() == pytest.approx(0.08 / 3**0.5, rel=0.03)


def test_chos_initial_weights_are_normal_or_orthogonal():
    config = model_config(cell="cho", output="maxout", init="normal", init_scale=0.01, hidden_size=64)
    weights = build_model(config, LETTERS).state_dict()
    assert weights["steering.0.weight"].std() == pytest.approx(0.01, rel=0.05)
    assert not weights["encoder.layers.0.input.bias"].any()
    for matrix in weights["decoder.layers.0.recurrent"].chunk(3):
        torch.testing.assert_close(matrix @ matrix.T, torch.eye(64))
