"""The laws of search, over every architecture."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
import torch
from helpers import ARCHITECTURES, LETTERS, engine_of, model_config, random_model
from hypothesis import given, settings
from hypothesis import strategies as st

from s2s_cli.decoding.engine import Ensemble
from s2s_cli.decoding.search import force, search, seeded_sampler
from s2s_cli.text.tokenizer import END, PAD, START, UNK, Lexicon, Tokenizers

SOURCES = [[4, 9, 5, 11, 6, 7, 7], [7, 8], [10], [5, 5, 6]]
every_architecture = pytest.mark.parametrize("architecture", ARCHITECTURES)


@torch.no_grad()
def log_probabilities(model, source, target):
    """Of every token at every position, from one pass over the whole target."""
    hidden, _ = model.decode(torch.tensor([[START, *target]]), model.encode(torch.tensor([source])))
    return model.project(hidden)[0].log_softmax(1).numpy()


def total(log_p, target):
    return log_p[np.arange(len(log_p)), [*target, END]].sum()


@every_architecture
def test_a_beam_of_one_is_the_argmax(architecture):
    model = random_model(model_config(type=architecture))
    with torch.no_grad():
        model.output_bias[END] += 1
    for source, (best,) in zip(SOURCES, search(engine_of(model), SOURCES, [9] * 4), strict=True):
        log_p = log_probabilities(model, source, best.tokens)
        log_p[:, [PAD, UNK, START]] = log_p[0, END] = -np.inf
        assert log_p.argmax(1).tolist()[:9] == [*best.tokens, END][:9]


@every_architecture
@settings(max_examples=10)
@given(
    sources=st.lists(st.lists(st.integers(4, 11), min_size=1, max_size=6), min_size=1, max_size=4),
    beam=st.integers(1, 5),
    penalty=st.floats(0, 2),
    block_repeats=st.booleans(),
)
def test_a_hypothesis_scores_as_it_does_when_forced(architecture, sources, beam, penalty, block_repeats):
    model = random_model(model_config(type=architecture))
    engine, limits = engine_of(model), [len(source) + 2 for source in sources]
    found = search(engine, sources, limits, beam=beam, length_penalty=penalty, block_repeats=block_repeats)

    for source, limit, hypotheses in zip(sources, limits, found, strict=True):
        targets = [each.tokens for each in hypotheses]
        expected = [total(log_probabilities(model, source, target), target) for target in targets]
        scores = [value / (len(target) + 1) ** penalty for value, target in zip(expected, targets, strict=True)]
        assert len({tuple(target) for target in targets}) == beam
        assert all(0 < len(target) <= limit for target in targets)
        assert [each.log_probability for each in hypotheses] == pytest.approx(expected, abs=1e-3)
        assert force(engine, [source] * beam, targets) == pytest.approx(expected, abs=1e-3)
        assert [each.score for each in hypotheses] == pytest.approx(sorted(scores, reverse=True), abs=1e-3)


@every_architecture
@pytest.mark.parametrize("penalty", [0.0, 1.0])
def test_a_wide_beam_equals_exhaustive_enumeration(architecture, penalty):
    model = random_model(model_config(type=architecture), Tokenizers(LETTERS.source, Lexicon("char", "ABC")))
    targets = [list(target) for length in (1, 2, 3) for target in product((4, 5, 6), repeat=length)]
    found = search(engine_of(model), SOURCES[:2], [3, 3], beam=50, length_penalty=penalty)

    for source, hypotheses in zip(SOURCES, found, strict=False):
        scores = [total(log_probabilities(model, source, each), each) / (len(each) + 1) ** penalty for each in targets]
        assert [each.tokens for each in hypotheses] == [targets[row] for row in np.argsort(scores)[::-1]]


@pytest.mark.parametrize("options", [{}, {"beam": 10}, {"sampler": seeded_sampler([[1]] * 4, [9], 1.0)}])
def test_special_tokens_never_reach_the_output_and_no_translation_is_empty(options):
    model = random_model(model_config())
    with torch.no_grad():
        model.output_bias[[PAD, UNK, START, END, 6]] = torch.tensor([201.0, 201, 201, 200, 100])
    found = search(engine_of(model), SOURCES, [9] * 4, **options)
    assert [best.tokens for best, *_ in found] == [[6]] * 4


@pytest.mark.parametrize("temperature", [0.5, 2.0])
def test_samples_follow_the_models_probabilities(temperature):
    model, draws = random_model(model_config()), 4000
    sampler = seeded_sampler([[seed] for seed in range(draws)], [1], temperature)
    found = search(engine_of(model), [SOURCES[0]] * draws, [1] * draws, sampler=sampler)

    counts = Counter(sample.tokens[0] for (sample,) in found)
    weights = np.exp(log_probabilities(model, SOURCES[0], [])[0, END + 1 :] / temperature)
    assert [counts[token] / draws for token in range(END + 1, 14)] == pytest.approx(weights / weights.sum(), abs=0.02)


def test_an_ensemble_averages_the_probabilities_of_different_architectures():
    models = [random_model(model_config(type=architecture)) for architecture in ARCHITECTURES]
    found = search(Ensemble([engine_of(model) for model in models]), SOURCES, [6] * 4, beam=3)

    for source, hypotheses in zip(SOURCES, found, strict=True):
        for tokens, log_probability, _ in hypotheses:
            mean = np.mean([np.exp(log_probabilities(model, source, tokens)) for model in models], 0)
            assert log_probability == pytest.approx(total(np.log(mean), tokens), abs=1e-3)
