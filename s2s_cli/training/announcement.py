"""Says what was chosen, as a training starts."""

import logging

from s2s_cli.config.schema import Config
from s2s_cli.training.loop import Trainer

log = logging.getLogger(__name__)


def announce(config: Config, trainer: Trainer) -> None:
    model, training, facts, ranks = config.model, config.training, trainer.data.facts, trainer.ranks
    source, target = tokenizers = trainer.data.tokenizers
    sides = f"{len(source):,} source ({source.kind}) and {len(target):,} target ({target.kind}) tokens"
    log.info(f"Vocabulary: {f'{len(source):,} joint tokens ({source.kind})' if tokenizers.joint else sides}.")
    if model.type == "transformer":
        shape = f"{model.layers}+{model.decoder_layers} layers of {model.hidden_size}, {model.heads} heads"
    else:
        shape = f"{model.layers} x {model.hidden_size} {model.cell}, embeddings {model.embedding_size}"
    parameters = sum(parameter.numel() for parameter in trainer.model.parameters())
    log.info(
        f"Model: {model.type}, {shape}, dropout {model.dropout}, word dropout {model.word_dropout}; "
        f"{parameters:,} parameters."
    )
    batch = f"{training.batch_tokens} tokens" if training.batch_tokens else f"{training.batch_sentences} pairs"
    where = f"{ranks.size} processes, each with {trainer.hardware}" if ranks.size > 1 else str(trainer.hardware)
    log.info(f"Training: {training.optimizer} at {training.learning_rate}, batches of {batch}, on {where}.")
    step = trainer.progress.step
    trainer.reporter.record(
        "start", step=step, pairs=facts.pairs, dropped=facts.dropped, parameters=parameters, hardware=where
    )
