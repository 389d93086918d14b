"""The rules that choose what a config leaves out."""

import pytest
from helpers import ARCHITECTURES
from hypothesis import given
from hypothesis import strategies as st

from s2s_cli.config.defaults import Workload, resolve
from s2s_cli.config.schema import Config

DATA = {"source_lang": "de", "target_lang": "en", "train": "pairs.tsv"}
pair_counts = st.integers(2, 10_000_000)
budgets = st.sampled_from(["time", "epochs", "steps"])
every_architecture = pytest.mark.parametrize("architecture", ARCHITECTURES)


def resolved(pairs, model, training, **tokenizer):
    config = Config(data=DATA, tokenizer=tokenizer, model=model, training=training)
    result = resolve(config, Workload(pairs, 15 * pairs, vocabulary=3000, flops_per_second=2e11))
    return Config.model_validate(result.model_dump())  # as resuming does


def test_the_default_model_is_a_transformer_with_a_deeper_encoder():
    model = resolved(30_000, {}, {}).model
    assert model.type == "transformer"
    assert model.layers > model.decoder_layers


@every_architecture
@given(pairs=pair_counts, budget=budgets, amount=st.integers(1, 100_000), times=st.integers(2, 100))
def test_a_larger_budget_or_corpus_never_gives_a_narrower_model(architecture, pairs, budget, amount, times):
    def width(pairs, amount):
        return resolved(pairs, {"type": architecture}, {budget: amount}).model.hidden_size

    assert width(pairs, amount) <= min(width(pairs * times, amount), width(pairs, amount * times))


@every_architecture
def test_more_passes_bring_more_dropout_and_a_small_corpus_keeps_its_model_small(architecture):
    once, often = (resolved(30_000, {"type": architecture}, {"epochs": epochs}) for epochs in (1, 50))
    assert once.model.dropout == once.model.word_dropout == 0
    assert often.model.dropout > 0.2
    assert often.training.weight_decay > once.training.weight_decay

    small, large = (resolved(pairs, {"type": architecture}, {"time": "10h"}).model for pairs in (2000, 300_000))
    assert 2 * small.hidden_size < large.hidden_size


def test_sentences_are_joined_for_a_transformer_that_sees_them_often_and_as_words():
    assert resolved(30_000, {}, {"epochs": 64}).training.join == 0.4
    assert resolved(30_000, {}, {"epochs": 2}).training.join == 0
    assert resolved(30_000, {"type": "framework1"}, {"epochs": 64}).training.join == 0
    assert resolved(30_000, {}, {"epochs": 64}, source={"type": "char"}).training.join == 0


@every_architecture
def test_given_settings_stay(architecture):
    model = {"type": architecture, "hidden_size": 50, "layers": 5, "dropout": 0.0}
    training = {"batch_sentences": 7, "learning_rate": 0.5, "weight_decay": 0.0}
    config = resolved(30_000, model, training)
    assert config.model.model_dump(include=set(model)) == model
    assert config.training.model_dump(include={*training, "batch_tokens"}) == training | {"batch_tokens": None}


@given(half_width=st.none() | st.integers(1, 600), heads=st.integers(1, 20))
def test_a_transformers_width_and_heads_are_chosen_to_fit_each_other(half_width, heads):
    model = resolved(30_000, {"hidden_size": 2 * half_width} if half_width else {"heads": heads}, {}).model
    assert model.hidden_size % (2 * model.heads) == 0


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"cell": "lstm"}, "cell is no setting of transformer"),
        ({"type": "attention", "context": "projected"}, "context is no setting of attention"),
        ({"type": "framework1", "heads": 4}, "heads is no setting of framework1"),
        ({"hidden_size": 100, "heads": 8}, "multiple of twice its heads"),
    ],
)
def test_settings_that_do_not_fit_the_type_are_refused(model, message):
    with pytest.raises(ValueError, match=message):
        Config(data=DATA, model=model)


@pytest.mark.parametrize(("vocabulary", "on_cpu", "share"), [(4000, True, 1), (4001, True, 0.33), (16_000, False, 1)])
def test_only_a_large_vocabulary_on_a_cpu_is_sampled(vocabulary, on_cpu, share):
    work = Workload(30_000, 450_000, vocabulary, flops_per_second=2e11, on_cpu=on_cpu)
    assert resolve(Config(data=DATA), work).training.softmax_share == share
