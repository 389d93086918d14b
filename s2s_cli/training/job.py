"""What the leader tells the other ranks, once the run's folder is ready."""

from dataclasses import dataclass
from pathlib import Path

from s2s_cli.config.schema import Config, TrainingConfig
from s2s_cli.errors import UserError
from s2s_cli.models.hardware import Hardware
from s2s_cli.storage.model_folder import ModelFolder
from s2s_cli.storage.run_folder import RunFolder
from s2s_cli.training.cache import load_prepared
from s2s_cli.training.loop import Trainer
from s2s_cli.training.ranks import Ranks


@dataclass(frozen=True)
class Job:
    config: Config  # resolved
    run: Path
    data_key: str

    def hardware(self, ranks: Ranks) -> Hardware:
        return share_of_hardware(self.config.training, ranks)

    def trainer(self, ranks: Ranks) -> Trainer:
        """Every rank builds its own from the run's folder, and so all start alike."""
        run = RunFolder(self.run)
        folder = ModelFolder.open(run.model) if run.model.exists() else None
        data = folder and load_prepared(run.cache, self.data_key, folder.tokenizers)
        if not folder or not data:
            raise UserError(f"Rank {ranks.rank} cannot read {self.run}. All machines must share the run's folder.")
        trainer = Trainer(self.config, data, folder, run, self.hardware(ranks), ranks)
        if run.checkpoint_files() or folder.has_weights():
            trainer.resume()
        return trainer


def share_of_hardware(config: TrainingConfig, ranks: Ranks) -> Hardware:
    return Hardware.choose(config.device, config.precision, config.threads, ranks.local_rank, ranks.local_size)


def follow(job: Job, ranks: Ranks) -> int | None:
    return job.trainer(ranks).train(started=0.0)
