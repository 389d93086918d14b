"""Fills in the settings that follow from the corpus and the budget. docs/training.md states the rules."""

import math
from dataclasses import dataclass

from s2s_cli.config.schema import Config, ModelConfig, Section, TrainingConfig, resolved

WIDTHS = range(96, 1025, 32)
TOKENS_PER_WEIGHT = 2.5  # that the budget must let a model train on
WEIGHTS_PER_ROOT_TOKEN = 5000  # that a corpus can support, times the square root of its size
EPOCHS_WITHOUT_BUDGET = 40  # to plan for
START_SECONDS = 7  # of a time budget that go to imports, the vocabulary and the export
SMALLEST_BATCH = 500  # tokens
LEARNING_RATES = {"muon": 5e-3, "adamw": 2e-3, "sgd": 0.7, "adadelta": 1.0}
FINE_TUNING_RATE = 0.4  # of those
LARGEST_EXACT_SOFTMAX, SOFTMAX_SHARE = 4000, 0.33


@dataclass(frozen=True)
class Workload:
    pairs: int
    tokens: int  # on the target side
    vocabulary: int  # of the target
    flops_per_second: float
    largest_batch: int = 2500  # in tokens
    on_cpu: bool = True


def resolve(config: Config, work: Workload) -> Config:
    """`config` with nothing left to choose."""
    sampling = work.on_cpu and work.vocabulary > LARGEST_EXACT_SOFTMAX
    training = _filled(config.training, softmax_share=SOFTMAX_SHARE if sampling else 1.0)
    narrowest, *wider = (_shaped(config.model, width) for width in WIDTHS)
    model = [narrowest, *(model for model in wider if _affordable(model, training, work))][-1]

    # The more often a model will see its corpus, the more it needs holding back: from 0 at 2 epochs to 1 at 64.
    tokens = _tokens_trained(model, training, work)
    restraint = _clamp(math.log2(tokens / work.tokens / 2) / 5, 0, 1)
    strongest_dropout = 0.3 if model.type == "transformer" else 0.45
    model = _filled(model, dropout=round(strongest_dropout * restraint, 2), word_dropout=round(0.1 * restraint, 2))

    batch_tokens = int(
        _clamp(math.inf if training.steps else round(0.8 * tokens**0.5, -2), SMALLEST_BATCH, work.largest_batch)
    )
    # Joined characters would leave no mark where the second sentence starts.
    has_words = "char" not in (config.tokenizer.side("source").type, config.tokenizer.side("target").type)
    training = _filled(
        training,
        batch_tokens=None if training.batch_sentences else batch_tokens,
        join=round(0.4 * restraint, 2) if model.type == "transformer" and has_words else 0.0,
        learning_rate=LEARNING_RATES[training.optimizer] * (FINE_TUNING_RATE if training.init_from else 1),
        weight_decay=round(0.1 + 0.3 * restraint, 2) if training.optimizer in ("muon", "adamw") else 0.0,
    )
    return config.model_copy(update={"model": model, "training": training})


def _shaped(model: ModelConfig, width: int) -> ModelConfig:
    """`model` with all its sizes, for this width unless it has its own."""
    if model.type != "transformer":
        width = model.hidden_size or width
        embedding_size = width if model.type == "attention" else -(-width // 2)
        return _filled(model, hidden_size=width, embedding_size=embedding_size, layers=1)
    multiple = 2 * (model.heads or 1)
    width = model.hidden_size or multiple * math.ceil(width / multiple)
    possible_heads = (heads for heads in range(1, width) if width % (2 * heads) == 0)
    heads = min(possible_heads, key=lambda heads: abs(width / heads - 44))
    layers = 2 if width <= WIDTHS[0] else 3
    return _filled(model, hidden_size=width, layers=layers, decoder_layers=2, heads=heads, feed_forward_size=2 * width)


def _affordable(model: ModelConfig, training: TrainingConfig, work: Workload) -> bool:
    most = min(_tokens_trained(model, training, work) / TOKENS_PER_WEIGHT, WEIGHTS_PER_ROOT_TOKEN * work.tokens**0.5)
    return _weights(model) <= most


def _weights(model: ModelConfig) -> float:
    """Roughly how many weights, outside the embeddings, a token meets."""
    layers = resolved(model.layers)
    if model.type == "transformer":
        squares = 8 * layers + 12 * resolved(model.decoder_layers)
    else:
        squares = 18 * layers + 12 if model.type == "attention" else 12 * layers - 2
    return squares * resolved(model.hidden_size) ** 2


def _tokens_trained(model: ModelConfig, training: TrainingConfig, work: Workload) -> float:
    """How many target tokens the budget is expected to cover."""
    limits = []
    if training.time:
        logits = work.vocabulary * resolved(training.softmax_share)
        flops_per_token = 6 * (_weights(model) + logits * (model.embedding_size or resolved(model.hidden_size)))
        limits.append(max(training.time - START_SECONDS, 1) * work.flops_per_second / flops_per_token)
    if training.epochs:
        limits.append(training.epochs * work.tokens)
    if training.steps:
        batch = (
            (training.batch_sentences or 0) * work.tokens / work.pairs or training.batch_tokens or work.largest_batch
        )
        limits.append(training.steps * training.accumulate * batch)
    return min(limits, default=EPOCHS_WITHOUT_BUDGET * work.tokens)


def _clamp(value: float, least: float, most: float) -> float:
    return max(least, min(most, value))


def _filled[SectionT: Section](section: SectionT, **choices: float | None) -> SectionT:
    return section.model_copy(update={key: value for key, value in choices.items() if getattr(section, key) is None})
