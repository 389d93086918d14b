"""`s2s train`: starts a run, resumes it, or finds that it has finished."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from s2s_cli.allocator import collector_paused, release_memory, return_freed_memory
from s2s_cli.config.resuming import differences, resumed
from s2s_cli.config.schema import Config
from s2s_cli.cores import allowed_cores
from s2s_cli.corpus.splits import load_splits
from s2s_cli.errors import UserError
from s2s_cli.evaluation.metrics import Scorer, tokenizer_for
from s2s_cli.storage.model_folder import load_tokenizers
from s2s_cli.storage.run_folder import RunFolder
from s2s_cli.text.tokenizer import Tokenizers
from s2s_cli.training.cache import data_key, load_prepared
from s2s_cli.training.helpers import Helpers, local_ranks
from s2s_cli.training.inspection import dropped_lines, summary
from s2s_cli.training.parent import Parent
from s2s_cli.training.plan import Plan
from s2s_cli.training.preparation import Prepared, prepare
from s2s_cli.training.schedule import Progress, spent

log = logging.getLogger(__name__)


def train(config: Config, output: Path, *, restart: bool, started: float) -> int | None:
    """Returns the number of the signal that interrupted training, if one did.

    `started` is the `time.monotonic()` from which `training.time` counts.
    """
    run = RunFolder(output)
    if "TORCHELASTIC_RUN_ID" in os.environ:
        from s2s_cli.training.launch import train_under_torchrun

        return train_under_torchrun(config, run, lambda: _plan(config, run, restart), started)
    with run.locked():
        if not (plan := _plan(config, run, restart)):
            return None
        # Only torch can tell whether there is a GPU. Meanwhile the one helper that a CPU may need can start.
        settings = config.training
        expected = local_ranks(settings, "cuda" not in settings.device, settings.threads or allowed_cores())
        with Helpers(min(1, expected - 1)) as helpers:
            with collector_paused():
                from s2s_cli.training.launch import train_on_this_machine

            return train_on_this_machine(plan, run, helpers, started)


def _plan(config: Config, run: RunFolder, restart: bool) -> Plan | None:
    """What there is to do, if anything. Whatever the user may have to fix is tried here, before the run changes."""
    record = None if restart else run.record()
    tokenizers = data = dropped = parent = None
    if record:
        _refuse_other_run(run, differences(config, record.given, record.settings))
        record, config = replace(record, demo=config.demo), resumed(config, record.settings)
        tokenizers = load_tokenizers(run.checkpoints, record.tokenizers)
    elif config.training.init_from:
        parent = Parent.of(config, run)
        tokenizers = parent.folder.tokenizers
    if config.training.tensorboard:
        import_module("tensorboard")
    bleu_tokenizer = config.training.bleu_tokenizer or tokenizer_for(config.data.target_lang)
    Scorer([[""]], bleu_tokenizer)

    key = data_key(config.data)
    if not (record and tokenizers) or not (data := load_prepared(run.cache, key, tokenizers)):
        return_freed_memory()
        data, dropped = _prepare(config, tokenizers)
        release_memory()
    if record:
        changed = [name for name, now in data.facts.fingerprints.items() if now != record.fingerprints[name]]
        _refuse_other_run(run, [f"the text of {name} has changed" for name in changed])
        if record.progress and spent(config.training, Progress(**record.progress)) >= 1:
            run.save_held_out({"test": data.facts.held_out["test"]})
            log.info(f"{run.path} has finished. Raise the budget to train on, or pass --restart.")
            return None
    log.info("\n".join(summary(data.facts)))
    return Plan(config, record, data, key, dropped, bleu_tokenizer, parent)


@collector_paused()
def _prepare(config: Config, tokenizers: Tokenizers | None) -> tuple[Prepared, bytes]:
    """No row outlives this: each would keep Python from giving back the memory around it."""
    data, dropped = prepare(config, load_splits(config.data), tokenizers, config.training.threads or allowed_cores())
    return data, dropped_lines(dropped, config.data)


def _refuse_other_run(run: RunFolder, changes: Sequence[str]) -> None:
    if changes:
        raise UserError(
            f"{run.path} holds a different run: {'; '.join(changes)}. "
            "Choose another --output, or pass --restart to move that run aside."
        )
