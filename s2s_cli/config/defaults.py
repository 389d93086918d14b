"""Fills in the settings that follow from the corpus and the budget."""

from typing import TypeVar

from s2s_cli.config.schema import Config, Section

SectionT = TypeVar("SectionT", bound=Section)

RATE_AND_DECAY = {"muon": (3e-3, 0.1), "adamw": (2e-3, 0.1), "sgd": (0.7, 0.0), "adadelta": (1.0, 0.0)}


def resolve(config: Config, corpus_tokens: int, flops_per_second: float) -> Config:
    """`config` with nothing left to choose. `corpus_tokens` counts the target side."""
    rate, decay = RATE_AND_DECAY[config.training.optimizer]
    model = _filled(config.model, hidden_size=384, embedding_size=192, dropout=0.1, word_dropout=0.0)
    batch_tokens = None if config.training.batch_sentences else 1500
    training = _filled(config.training, batch_tokens=batch_tokens, learning_rate=rate, weight_decay=decay)
    return config.model_copy(update={"model": model, "training": training})


def _filled(section: SectionT, **choices: float | None) -> SectionT:
    return section.model_copy(update={key: value for key, value in choices.items() if getattr(section, key) is None})
