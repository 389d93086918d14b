"""A training that may start, and the run's folder made ready for it."""

import logging
from dataclasses import dataclass, replace

import safetensors.numpy

from s2s_cli.config.defaults import Workload, resolve
from s2s_cli.config.loading import dump_config
from s2s_cli.config.resuming import flatten
from s2s_cli.config.schema import Config
from s2s_cli.storage.atomic import write_atomically
from s2s_cli.storage.model_folder import Description, ModelFolder, describe_tokenizers, save_tokenizers
from s2s_cli.storage.run_folder import Record, RunFolder
from s2s_cli.training.cache import save_prepared
from s2s_cli.training.parent import Parent
from s2s_cli.training.preparation import Prepared

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    config: Config
    record: Record | None  # of the run that is resumed
    data: Prepared
    data_key: str
    dropped: bytes | None  # the file that lists them; None if the data came from the run's cache
    bleu_tokenizer: str
    parent: Parent | None  # of a new run that fine-tunes

    def set_up(
        self, run: RunFolder, flops_per_second: float, largest_batch: int, on_cpu: bool
    ) -> tuple[Config, Record]:
        """Choose what the config leaves open, and write all that a rank needs to start."""
        data, tokenizers = self.data, self.data.tokenizers
        work = Workload(
            len(data.train), data.train.tokens, len(tokenizers.target), flops_per_second, largest_batch, on_cpu
        )
        joint = self.config.tokenizer.model_copy(update={"joint": tokenizers.joint})
        config = self.config.model_copy(update={"tokenizer": joint})
        config = resolve(self.parent.handed_down(config) if self.parent else config, work)
        description = Description(
            source_lang=config.data.source_lang,
            target_lang=config.data.target_lang,
            bleu_tokenizer=self.bleu_tokenizer,
            model=config.model.model_dump(),
            tokenizers=describe_tokenizers(tokenizers),
            **data.facts.description,
        )
        if self.parent:
            description = self.parent.widened(description)
        folder, record = ModelFolder(run.model, description, tokenizers), self.record
        if not record:
            run.clear()
            given = flatten(self.config, only_given=True)
            record = Record(given, flatten(config), data.facts.fingerprints, description.tokenizers, config.demo)
        elif folder.has_weights():
            folder = ModelFolder.open(run.model)

        record = replace(record, finished_at=None, progress=None)
        run.save_record(record)
        write_atomically(run.config, dump_config(config))
        run.save_held_out(data.facts.held_out)
        save_tokenizers(run.checkpoints, tokenizers)
        if self.parent:
            write_atomically(run.initial_weights, safetensors.numpy.save(dict(self.parent.weights)))
        if self.dropped is not None:
            write_atomically(run.dropped, self.dropped)
            save_prepared(run.cache, self.data_key, data)
        if data.facts.dropped:
            log.info(f"The dropped pairs are in {run.dropped}")
        folder.save_description()
        return config, record
