"""`s2s train`: starts a run, resumes it, or finds that it has finished."""

import logging
import time
from dataclasses import asdict, replace
from pathlib import Path

from s2s_cli.config.defaults import Workload, resolve
from s2s_cli.config.loading import dump_config
from s2s_cli.config.resuming import differences, flatten, resumed
from s2s_cli.config.schema import Config
from s2s_cli.cores import allowed_cores
from s2s_cli.corpus.splits import Splits, load_splits
from s2s_cli.errors import UserError
from s2s_cli.evaluation.metrics import Scorer, tokenizer_for
from s2s_cli.storage.atomic import write_atomically
from s2s_cli.storage.model_folder import (
    Description,
    ModelFolder,
    describe_tokenizers,
    load_tokenizers,
    save_tokenizers,
)
from s2s_cli.storage.run_folder import Record, RunFolder
from s2s_cli.text.spacing import find_lone_marks
from s2s_cli.training.preparation import learn_vocabulary, prepare
from s2s_cli.training.schedule import Progress, spent

log = logging.getLogger(__name__)


def train(config: Config, output: Path, *, restart: bool, started: float) -> int | None:
    """Returns the number of the signal that interrupted training, if one did.

    `started` is the `time.monotonic()` from which `training.time` counts.
    """
    splits = load_splits(config.data)
    run = RunFolder(output)
    with run.locked():
        record = None if restart else run.record()
        if record:
            _refuse_other_run(config, splits, record, run)
            record = replace(record, demo=config.demo)
            config = resumed(config, record.settings)
            if record.progress and spent(config.training, Progress(**record.progress)) >= 1:
                run.save_held_out({"test": splits.test})
                log.info(f"{output} has finished. Raise the budget to train on, or pass --restart.")
                return None
        return _train(config, splits, run, record, started)


def _refuse_other_run(config: Config, splits: Splits, record: Record, run: RunFolder) -> None:
    changes = differences(config, record.given, record.settings)
    changes += [
        f"the text of {key} has changed"
        for key, now in splits.fingerprints().items()
        if now != record.fingerprints[key]
    ]
    if changes:
        raise UserError(
            f"{run.path} holds a different run: {'; '.join(changes)}. "
            "Choose another --output, or pass --restart to move that run aside."
        )


def _train(config: Config, splits: Splits, run: RunFolder, record: Record | None, started: float) -> int | None:
    # Whatever the user may have to fix is tried before anything is written.
    bleu_tokenizer = config.training.bleu_tokenizer or tokenizer_for(config.data.target_lang)
    Scorer([[""]], bleu_tokenizer)
    tokenizers = (
        load_tokenizers(run.checkpoints, record.tokenizers) if record else learn_vocabulary(config.tokenizer, splits)
    )
    data = prepare(splits, tokenizers, config.data.max_length, config.training.threads or allowed_cores())

    from s2s_cli.decoding.export import export_graphs
    from s2s_cli.models.hardware import Hardware
    from s2s_cli.training.loop import Trainer

    hardware = Hardware.choose(config.training.device, config.training.precision, config.training.threads)
    given = flatten(config, only_given=True)
    work = Workload(
        len(data.train), data.train.tokens, len(tokenizers.target), hardware.nominal_flops, tokenizers.joint
    )
    config = resolve(config, work)
    description = Description(
        source_lang=config.data.source_lang,
        target_lang=config.data.target_lang,
        bleu_tokenizer=bleu_tokenizer,
        length_ratio=data.length_ratio(),
        max_length=config.data.max_length,
        model=config.model.model_dump(),
        tokenizers=describe_tokenizers(tokenizers),
        lone_marks=find_lone_marks([pair.source for pair in splits.train]),
    )
    folder = ModelFolder(run.model, description, tokenizers)
    if record and folder.has_weights():
        folder = ModelFolder.open(run.model)
    trainer = Trainer(config, data, folder, run, hardware)

    if record:
        trainer.resume()
    else:
        run.clear()
        record = Record(given, flatten(config), splits.fingerprints(), description.tokenizers, config.demo)
    run.save_record(replace(record, finished_at=None, progress=None))
    write_atomically(run.config, dump_config(config))
    run.save_held_out({"valid": splits.valid, "test": splits.test})
    save_tokenizers(run.checkpoints, tokenizers)
    folder.save_description()
    if not folder.has_graphs():
        folder.save_graphs(export_graphs(folder))

    parameters = sum(parameter.numel() for parameter in trainer.model.parameters())
    _announce(config, folder, parameters, str(hardware))
    progress = trainer.progress
    trainer.reporter.record(
        "start",
        step=progress.step,
        pairs=len(data.train),
        dropped=data.dropped,
        parameters=parameters,
        hardware=str(hardware),
    )
    if signal := trainer.train(started):
        log.info(f"Stopped at step {progress.step:,} and saved in {run.path}. The same command resumes.")
        return signal

    if config.training.time and spent(config.training, progress) < 1:
        progress.seconds = config.training.time  # the rest was kept back for finishing
    run.save_record(replace(record, finished_at=time.time(), progress=asdict(progress)))
    log.info(f"Finished. The best model (step {progress.best_step:,}, BLEU {progress.best_bleu:.2f}) is in {run.model}")
    return None


def _announce(config: Config, folder: ModelFolder, parameters: int, hardware: str) -> None:
    model, training, (source, target) = config.model, config.training, folder.tokenizers
    sides = f"{len(source):,} source ({source.kind}) and {len(target):,} target ({target.kind}) tokens"
    log.info(f"Vocabulary: {f'{len(source):,} joint tokens ({source.kind})' if folder.tokenizers.joint else sides}.")
    if model.type == "transformer":
        shape = f"{model.layers}+{model.decoder_layers} layers of {model.hidden_size}, {model.heads} heads"
    else:
        shape = f"{model.layers} x {model.hidden_size} {model.cell}, embeddings {model.embedding_size}"
    log.info(
        f"Model: {model.type}, {shape}, dropout {model.dropout}, word dropout {model.word_dropout}; "
        f"{parameters:,} parameters."
    )
    batch = f"{training.batch_tokens} tokens" if training.batch_tokens else f"{training.batch_sentences} pairs"
    log.info(f"Training: {training.optimizer} at {training.learning_rate}, batches of {batch}, on {hardware}.")
