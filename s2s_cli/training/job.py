"""What the leader tells the other ranks, once the run's folder is ready."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch

from s2s_cli.allocator import release_memory
from s2s_cli.config.schema import Config, TrainingConfig
from s2s_cli.errors import UserError
from s2s_cli.models import build_model
from s2s_cli.models.base import Model
from s2s_cli.models.hardware import Hardware
from s2s_cli.models.initialization import start_as_copier
from s2s_cli.models.transformer import Transformer
from s2s_cli.storage.model_folder import ModelFolder
from s2s_cli.storage.run_folder import RunFolder
from s2s_cli.training.batches import Corpus
from s2s_cli.training.cache import load_prepared
from s2s_cli.training.loop import Trainer
from s2s_cli.training.memory import tune_memory
from s2s_cli.training.priming import prime
from s2s_cli.training.ranks import Ranks


@dataclass(frozen=True)
class Job:
    config: Config  # resolved
    run: Path
    data_key: str

    def hardware(self, ranks: Ranks) -> Hardware:
        return share_of_hardware(self.config.training, ranks)

    def trainer(self, ranks: Ranks, await_graphs: Callable[[], None] = lambda: None) -> Trainer:
        """Every rank builds its own from the run's folder."""
        run = RunFolder(self.run)
        folder = ModelFolder.open(run.model) if run.model.exists() else None
        data = folder and load_prepared(run.cache, self.data_key, folder.tokenizers)
        if not folder or not data:
            raise UserError(f"Rank {ranks.rank} cannot read {self.run}. All machines must share the run's folder.")
        hardware, resuming = self.hardware(ranks), bool(run.checkpoint_files() or folder.has_weights())
        tune_memory()
        torch.manual_seed(self.config.training.seed)
        with hardware.in_use():
            model = build_model(self.config.model, folder.tokenizers)
            if ranks.leads and not resuming:  # DistributedDataParallel gives the others its weights
                _set_first_weights(model, self.config, data.train, run)
            trainer = Trainer(model, self.config, data, folder, run, hardware, ranks, await_graphs)
            if resuming:
                trainer.resume()
        return trainer


def _set_first_weights(model: Model, config: Config, corpus: Corpus, run: RunFolder) -> None:
    if config.training.init_from:
        model.load_state_dict(safetensors.torch.load_file(run.initial_weights))
    elif config.model.init == "scaled":
        prime(model, corpus)
        release_memory()
        if isinstance(model, Transformer) and config.training.optimizer == "muon":
            start_as_copier(model)


def share_of_hardware(config: TrainingConfig, ranks: Ranks) -> Hardware:
    return Hardware.choose(config.device, config.precision, config.threads, ranks.local_rank, ranks.local_size)


def follow(job: Job, ranks: Ranks) -> int | None:
    return job.trainer(ranks).train(started=0.0)
