"""What a new model knows from counting."""

import random
from collections import Counter

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import ARCHITECTURES, model_config
from hypothesis import given
from hypothesis import strategies as st

from s2s_cli.models import build_model
from s2s_cli.models.initialization import start_as_copier
from s2s_cli.text.tokenizer import START, Lexicon, Tokenizers
from s2s_cli.training.batches import Corpus, Sequences
from s2s_cli.training.lexicon import DIAGONAL, ROUNDS, learn_lexicon
from s2s_cli.training.priming import neighbour_vectors, prime

SENTENCE = st.lists(st.integers(4, 11), min_size=1, max_size=5)
PAIRS = st.lists(st.tuples(SENTENCE, SENTENCE), min_size=1, max_size=6)
WORDS, OFFSET = range(4, 24), 20  # of a word's translation


def corpus_of(pairs):
    sources, targets = (Sequences.of(side, 255) for side in zip(*pairs, strict=True))
    return Corpus(sources, targets, np.ones(len(pairs), np.float32))


def primed(corpus, joint, **settings):
    torch.manual_seed(0)
    source, target = (Lexicon("char", [chr(65 + number) for number in range(40)]) for _ in range(2))
    model = build_model(model_config(**settings), Tokenizers(target if joint else source, target)).eval()
    prime(model, corpus)
    return model


@pytest.fixture(scope="module")
def shuffled():
    """Word for word, in any order."""
    rng = random.Random(0)
    sources = [rng.sample(WORDS, 4) for _ in range(300)]
    return corpus_of([(source, [word + OFFSET for word in rng.sample(source, 4)]) for source in sources])


@given(PAIRS)
def test_the_lexicon_is_that_of_model_1_in_plain_loops(pairs):
    p = {}
    for _ in range(ROUNDS):
        counts = Counter()
        for source, target in pairs:
            for j, t in enumerate(target):
                distances = abs((np.arange(len(source)) + 0.5) / len(source) - (j + 0.5) / len(target))
                shares = [p.get((s, t), 1) for s in source] * np.exp(-DIAGONAL * distances)
                for s, share in zip(source, shares / shares.sum(), strict=True):
                    counts[s, t] += share
        p = {(s, t): n / sum(counts[key] for key in counts if key[0] == s) for (s, t), n in counts.items()}
    assert {(s, t): each for s, t, each in zip(*learn_lexicon(corpus_of(pairs)), strict=True)} == pytest.approx(
        p, rel=1e-4
    )


@pytest.mark.parametrize(("most", "sources"), [(0, {8}), (3, {8, 9})])
def test_a_large_corpus_gives_its_shortest_pairs(most, sources, monkeypatch):
    monkeypatch.setattr("s2s_cli.training.lexicon.MOST_LINKS", most)
    assert set(learn_lexicon(corpus_of([([7] * 5, [4] * 5), ([8], [4]), ([9, 9], [4, 4])])).sources) == sources


def test_tokens_that_stand_in_like_places_get_like_vectors():
    rng, kinds = random.Random(0), [range(4, 8), range(8, 12), range(12, 16)]
    text = Sequences.of([[rng.choice(kind) for kind in kinds] for _ in range(500)])
    vectors = F.normalize(neighbour_vectors([text], 16, 32)[4:])
    assert torch.equal(vectors @ vectors.T > 0.7, torch.block_diag(*[torch.ones(4, 4)] * 3).bool())


@pytest.mark.parametrize("joint", [False, True])
def test_a_new_transformer_translates_a_word_before_any_update(shuffled, joint):
    model = primed(shuffled, joint, type="transformer", hidden_size=96)
    start_as_copier(model)
    words = torch.tensor(WORDS)[:, None]
    hidden, _ = model.decode(torch.full_like(words, START), model.encode(words))
    assert (model.project(hidden).argmax(2) == words + OFFSET).float().mean() > 0.8


@pytest.mark.parametrize(("width", "gain"), [(48, 2), (96, 2), (384, 0.5)])
def test_a_new_transformer_has_nothing_that_would_round_badly(shuffled, width, gain):
    model = primed(shuffled, False, type="transformer", hidden_size=width)
    start_as_copier(model)
    assert model.decoder_norm.weight.tolist() == [-gain] * width
    for matrix in (weight for weight in model.decoder.parameters() if weight.ndim == 2):
        assert (matrix.abs().amax(1) <= 6 * matrix.std(1)).all()


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@given(pairs=PAIRS, joint=st.booleans(), width=st.sampled_from([6, 60]))
def test_any_corpus_leaves_finite_weights_and_a_distribution_in_the_bias(architecture, pairs, joint, width):
    model = primed(corpus_of(pairs), joint, type=architecture, hidden_size=width, embedding_size=width)
    assert all(weight.isfinite().all() for weight in model.parameters())
    assert model.output_bias.exp().sum().item() == pytest.approx(1)
