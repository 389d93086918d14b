"""The translator, and the export."""

from unittest import mock

import numpy as np
import pytest
import torch
from helpers import CELLS, FRAMEWORKS, LETTERS, engine_of, folder_of, model_config, random_model

from s2s_cli.decoding.onnx_engine import OnnxEngine
from s2s_cli.decoding.search import force, search
from s2s_cli.decoding.translator import Decoding, Translator
from s2s_cli.errors import UserError
from s2s_cli.text.tokenizer import END, PAD, START, Tokenizers

SOURCES = [[4, 9, 5, 11, 6, 7, 7], [7, 8], [10], [5, 5, 6]]


@pytest.fixture
def translator_with(tmp_path):
    """Makes a translator whose model has these biases, by token."""

    def make(biases):
        config = model_config()
        model = random_model(config)
        with torch.no_grad():
            model.output_bias[list(biases)] = torch.tensor(list(biases.values()), dtype=torch.float32)
        return Translator(folder_of(config, tmp_path), engine_of(model))

    return make


def test_the_length_cap_follows_each_lines_own_length(translator_with):
    translator = translator_with({END: -100})
    assert [len(line) for line in translator.translate(["ab", "", "a" * 100])] == [14, 0, 210]


def test_only_a_translation_that_meets_its_cap_is_redone_without_repetition(translator_with):
    looping = translator_with({4: 100, END: 50})
    assert looping.translate(["ab", "c"]) == ["AAA", "AAA"]
    assert looping.searched_again == 2

    ending = translator_with({4: 50, END: 100})
    assert ending.translate(["ab", "c"]) == ["A", "A"]
    assert ending.searched_again == 0


def test_a_line_longer_than_any_in_training_is_translated_in_pieces(translator_with):
    translator = translator_with({4: 50, END: 100})
    assert translator.translate(["a" * 200, "a" * 201, "a" * 1500]) == ["A", "A A", " ".join("A" * 8)]


def test_samples_follow_the_seed_and_the_line_number_and_not_the_batch(translator_with):
    translator, lines = translator_with({END: 1}), ["abc", "abc", "", "hg", "abcdefgh"]
    decoding = Decoding(width=4, temperature=1.0, seed=7)

    def texts(lines, decoding, first_line=0):
        return [[each.text for each in line] for line in translator.hypotheses(lines, decoding, first_line)]

    together = texts(lines, decoding)
    assert together == [texts([line], decoding, number)[0] for number, line in enumerate(lines)]
    assert [len(samples) for samples in together] == [4, 4, 1, 4, 4]
    assert together[0] != together[1]
    assert together != texts(lines, Decoding(width=4, temperature=1.0, seed=8))


def test_a_blank_source_can_only_give_a_blank_target(translator_with):
    scored = translator_with({END: 0}).score(["", "", "a"], ["", "A", ""])
    assert [pair.log_probability for pair in scored[:2]] == [0, -np.inf]
    assert -np.inf < scored[2].log_probability < 0


def test_a_huge_pair_is_not_scored(translator_with):
    with pytest.raises(UserError, match="2,000 tokens"):
        translator_with({END: 0}).score(["a"], ["A" * 2001])


VARIANTS = {
    "rnn": {"layers": 2, "reverse_source": False, "output": "linear"},
    "lstm": {"layers": 2, "context": "projected", "context_size": 4},
    "gru": {},
    "cho": {"context": "projected", "output": "maxout"},
}
EXPORTED = [(framework, cell) for framework in FRAMEWORKS for cell in CELLS]
EXPORTED += [("attention", "gru"), ("attention", "lstm"), ("transformer", "lstm")]


@pytest.mark.parametrize(("architecture", "cell"), EXPORTED)
def test_the_exported_graphs_agree_with_the_torch_module(architecture, cell, tmp_path):
    config = model_config(type=architecture, cell=cell, **VARIANTS[cell])
    tokenizers = Tokenizers(LETTERS.target, LETTERS.target) if cell == "gru" else LETTERS
    model, folder = random_model(config, tokenizers), folder_of(config, tmp_path, tokenizers)
    folder.save_weights({name: weight.numpy() for name, weight in model.state_dict().items()})
    onnx, reference = OnnxEngine(folder, "fp32", workers=1), engine_of(model)

    for source in (np.array([[4, 9, 5, 11, 6], [7, 8, PAD, PAD, PAD], [5, 6, 7, PAD, PAD]]), np.array([[10]])):
        actual, expected = onnx.start(source), reference.start(source)
        for token in (START, 5, 9):
            log_p, actual = onnx.step(np.full(len(source), token), actual)
            expected_log_p, expected = reference.step(np.full(len(source), token), expected)
            np.testing.assert_allclose(log_p, expected_log_p, atol=1e-4)
    for beam in (1, 3):
        for source, together in zip(SOURCES, search(onnx, SOURCES, [8] * 4, beam=beam), strict=True):
            (alone,) = search(reference, [source], [8], beam=beam)
            assert [each.tokens for each in together] == [each.tokens for each in alone]
    for (scored,), (unscored,) in zip(
        *(search(onnx, SOURCES, [8] * 4, scored=each) for each in (True, False)), strict=True
    ):
        assert unscored.tokens == scored.tokens
        assert np.isnan([unscored.score, unscored.log_probability]).all()

    int8, targets = OnnxEngine(folder, "int8", workers=1), [[5, 6, 7, 8], [9], [4, 4], [6, 5, 4]]
    together = force(int8, SOURCES, targets)
    assert together == pytest.approx(force(reference, SOURCES, targets), rel=0.05)
    alone = [force(int8, [source], [target])[0] for source, target in zip(SOURCES, targets, strict=True)]
    assert together == pytest.approx(alone, abs=1e-4)


def test_short_lines_make_no_huge_batches(translator_with):
    translator = translator_with({END: 100})
    with mock.patch.object(translator._engine, "start", wraps=translator._engine.start) as start:
        translator.translate(["a"] * 1000)
    assert max(len(call.args[0]) for call in start.call_args_list) == 4096 // 12
