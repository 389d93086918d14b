"""Search, the two engines and the export."""

import numpy as np
import pytest
import torch
from helpers import ARCHITECTURES, CELLS, LETTERS, model_config, random_model

from s2s_cli.decoding.onnx_engine import OnnxEngine
from s2s_cli.decoding.search import greedy
from s2s_cli.decoding.torch_engine import TorchEngine
from s2s_cli.decoding.translator import Translator
from s2s_cli.storage.model_folder import Description, ModelFolder, describe_tokenizers
from s2s_cli.text.tokenizer import END, PAD, START, UNK, Tokenizers

SOURCES = [[4, 9, 5, 11, 6, 7, 7], [7, 8], [10], [5, 5, 6]]


def folder_of(config, path, tokenizers=LETTERS):
    description = Description("x", "y", "13a", 2.0, config.model_dump(), describe_tokenizers(tokenizers))
    return ModelFolder(path, description, tokenizers)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_greedy_is_the_argmax_of_forced_decoding(architecture):
    model = random_model(model_config(type=architecture))
    with torch.no_grad():
        model.output_bias[END] += 1
    for source, output in zip(SOURCES, greedy(TorchEngine(model), SOURCES, [9] * 4), strict=True):
        hidden, _ = model.decode(torch.tensor([[START, *output]]), model.encode(torch.tensor([source])))
        logits = model.project(hidden)[0].detach()
        logits[:, [PAD, UNK, START]] = logits[0, END] = -torch.inf
        assert logits.argmax(1).tolist()[:9] == [*output, END][:9]


def test_special_tokens_never_reach_the_output_and_no_translation_is_empty():
    model = random_model(model_config())
    with torch.no_grad():
        model.output_bias[[PAD, UNK, START, END, 6]] = torch.tensor([400.0, 400, 400, 200, 100])
    assert greedy(TorchEngine(model), SOURCES, [9] * 4) == [[6]] * 4


def test_the_length_cap_follows_each_lines_own_length(tmp_path):
    config = model_config()
    model = random_model(config)
    with torch.no_grad():
        model.output_bias[4] = 100
    translator = Translator(folder_of(config, tmp_path), TorchEngine(model))
    assert translator.translate(["ab", "", "a" * 100]) == ["A" * 14, "", "A" * 210]


VARIANTS = {
    "rnn": {"layers": 2, "reverse_source": False, "output": "linear"},
    "lstm": {"layers": 2, "context": "projected", "context_size": 4},
    "gru": {},
    "cho": {"context": "projected", "output": "maxout"},
}


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_exported_graphs_agree_with_the_torch_module(architecture, cell, tmp_path):
    config = model_config(type=architecture, cell=cell, **VARIANTS[cell])
    tokenizers = Tokenizers(LETTERS.target, LETTERS.target) if cell == "gru" else LETTERS
    model, folder = random_model(config, tokenizers), folder_of(config, tmp_path, tokenizers)
    folder.save_weights({name: weight.numpy() for name, weight in model.state_dict().items()})
    engines = onnx, reference = OnnxEngine(folder), TorchEngine(model)

    for source in (np.array([[4, 9, 5, 11, 6], [7, 8, PAD, PAD, PAD], [5, 6, 7, PAD, PAD]]), np.array([[10]])):
        tokens, actual, expected = np.full(len(source), START), onnx.start(source), reference.start(source)
        for _ in range(3):
            chosen, actual = onnx.step(tokens, actual)
            tokens, expected = reference.step(tokens, expected)
            assert chosen.tolist() == tokens.tolist()
            for array, tensor in zip(actual.values(), expected.memory + expected.cache, strict=True):
                np.testing.assert_allclose(array, tensor, atol=1e-4)
    alone = [greedy(reference, [source], [8])[0] for source in SOURCES]
    assert [greedy(engine, SOURCES, [8] * 4) for engine in engines] == [alone, alone]
