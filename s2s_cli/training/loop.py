"""The training loop."""

import math
import time
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch

from s2s_cli.allocator import release_memory
from s2s_cli.config.schema import Config, resolved
from s2s_cli.errors import UserError
from s2s_cli.models import build_model
from s2s_cli.models.dropout import seed_dropout
from s2s_cli.models.hardware import Hardware
from s2s_cli.models.initialization import silence_sublayers
from s2s_cli.storage.model_folder import ModelFolder
from s2s_cli.storage.run_folder import RunFolder
from s2s_cli.training.batches import Batch, Examples, Ids
from s2s_cli.training.checkpoints import load_checkpoint, save_checkpoint
from s2s_cli.training.interruption import deferred_signals
from s2s_cli.training.loss import cross_entropy_gradients, teacher_forced
from s2s_cli.training.memory import tune_memory
from s2s_cli.training.optimizer import Optimizer
from s2s_cli.training.preparation import Prepared
from s2s_cli.training.reporting import Reporter
from s2s_cli.training.schedule import Progress, has_budget, rate_factor, spent
from s2s_cli.training.validation import Validator
from s2s_cli.training.workers import Workers

VALIDATION_SHARE = 0.05  # of the run's time
MOST_EPOCHS_UNWATCHED = 6  # with no budget, where only validations can end a run
CHECKPOINT_SECONDS = 120.0
EXIT_SECONDS = 1.5  # for the process to start before the clock does, and to end
DIVERGED_LOSS = 1000.0  # for each token; guessing costs about 10


class Trainer:
    def __init__(self, config: Config, data: Prepared, folder: ModelFolder, run: RunFolder, hardware: Hardware) -> None:
        self.config, self.examples = config.training, data.train
        self.folder, self.run, self.hardware = folder, run, hardware
        tune_memory()
        self.workers = Workers(hardware)
        torch.manual_seed(self.config.seed)
        self.model = build_model(config.model, folder.tokenizers)
        if config.model.init == "scaled":
            self.model.start_from_frequencies(torch.from_numpy(data.train.targets.ids))
            if self.config.optimizer == "muon":
                silence_sublayers(self.model)
        self.model.to(hardware.device)
        self.optimizer = Optimizer(self.model, self.config, hardware.dtype, self.workers)
        self.validator = Validator(self.model, folder, data, hardware, self.workers)
        self.reporter = Reporter(run.log)
        self.progress = Progress()
        self._epoch = lru_cache(maxsize=1)(self._plan_epoch)

    def resume(self) -> None:
        self.progress = load_checkpoint(self.run, self.model, self.optimizer)
        if self.progress.best_step == self.progress.step:  # the last command may have died before saving it
            self._save_model()
        elif not self.folder.has_weights():  # the best model was moved away
            self.progress.best_loss = None

    def train(self, started: float) -> int | None:
        """Train until the budget is spent, or return the number of the signal that came first.

        `started` is the `time.monotonic()` from which this command's time counts.
        """
        config, progress = self.config, self.progress
        origin, first_tokens = started - progress.seconds, progress.tokens
        interval = config.validate_every or self._validation_interval()
        began = saved = time.monotonic()
        progress.seconds = began - origin
        # However small the budget, a new run makes one update, so that there is a model.
        share = spent(config, progress) if progress.step else 0.0

        with deferred_signals() as signals, self.workers.running(), self.reporter.live():
            while share < 1 and not signals:
                factor = rate_factor(config, progress, share)
                loss, tokens = self._update(factor)
                now = time.monotonic()
                progress.seconds = now - origin
                # Time for the last validation, but no more than training has had: slow first steps must not end it.
                relative_cost = min(1.0, 1.5 * self.validator.cost_in_tokens / (progress.tokens - first_tokens))
                share = spent(config, progress, reserve=relative_cost * (now - began) + EXIT_SECONDS)
                self.reporter.update(progress, loss, tokens, factor * resolved(config.learning_rate), share)
                if progress.step % interval == 0:
                    self._validate()
                elif now - saved > CHECKPOINT_SECONDS:
                    self._save()
                else:
                    continue
                saved = time.monotonic()
                share = max(share, spent(config, progress))
            if share < 1:
                self._save()
                if progress.best_loss is None:
                    self._save_model()
                return signals[0]
            if progress.validated_step != progress.step or progress.best_loss is None:
                self._validate()
        return None

    def _validation_interval(self) -> int:
        """In steps. It follows from the first epoch, so that a resumed run validates at the same ones."""
        epochs = self.validator.cost_in_tokens / VALIDATION_SHARE / self.examples.tokens
        if not has_budget(self.config):
            epochs = min(epochs, MOST_EPOCHS_UNWATCHED)
        return math.ceil(epochs * len(self._epoch(0)[1]) / self.config.accumulate)

    def _update(self, rate_factor: float) -> tuple[float, int]:
        """One update. Returns its summed loss and its number of tokens."""
        shards = self._next_shards()
        tokens = sum(shard.tokens for shard in shards)
        divisor = tokens if self.config.loss_per == "token" else sum(len(shard.source) for shard in shards)
        loss, count = 0.0, self.workers.count
        for first in range(0, len(shards), count):
            jobs = enumerate(shards[first : first + count], first)
            for shard_loss, gradients in self.workers.map(lambda job: self._gradients(*job, divisor), jobs):
                loss += shard_loss
                self.optimizer.accumulate(gradients)
        norm = self.optimizer.gradient_norm()
        if not (loss < DIVERGED_LOSS * tokens and math.isfinite(norm)):
            raise self._diverged(loss / tokens)
        self.optimizer.step(rate_factor, norm)
        self.progress.step += 1
        self.progress.tokens += tokens
        return loss, tokens

    def _gradients(self, number: int, shard: Batch, divisor: int) -> tuple[float, Sequence[torch.Tensor]]:
        """A shard's summed loss, and its part of each parameter's gradient."""
        seed_dropout(f"{self.config.seed} {self.progress.step} {number}")  # so there is no generator state to save
        with self.hardware.autocast():
            hidden, labels = teacher_forced(self.model, shard)
        inputs = (hidden, self.model.output_weight, self.model.output_bias)
        loss, gradients = cross_entropy_gradients(*inputs, labels, self.config.label_smoothing, self.hardware.dtype)
        scaled = [gradient.div_(divisor) for gradient in gradients]
        return float(loss), torch.autograd.grad(inputs, self.optimizer.parameters, scaled)

    def _next_shards(self) -> list[Batch]:
        """The batches of the next update, each divided among the workers."""
        progress = self.progress
        examples, plan = self._epoch(progress.epoch)
        chosen = plan[progress.batch : progress.batch + self.config.accumulate]
        progress.batch += len(chosen)
        progress.epochs = progress.epoch + progress.batch / len(plan)
        if progress.batch == len(plan):
            progress.epoch, progress.batch = progress.epoch + 1, 0
        parts = (part for rows in chosen for part in np.array_split(rows, self.workers.count))
        return [examples.batch(part) for part in parts if len(part)]

    def _plan_epoch(self, epoch: int) -> tuple[Examples, list[Ids]]:
        config = self.config
        examples = self.examples.joined(
            [config.seed, epoch, 1], resolved(config.join), self.folder.description.max_length
        )
        return examples, examples.plan([config.seed, epoch], config.batch_tokens, config.batch_sentences)

    def _validate(self) -> None:
        began = time.monotonic()
        release_memory()
        validation = self.validator.run()
        if not validation.loss < DIVERGED_LOSS:
            raise self._diverged(validation.loss)
        self.progress.note_validation(validation.loss, validation.bleu, self.config)
        self._save()
        if self.progress.best_step == self.progress.step:
            self._save_model()
        self.reporter.validated(self.progress, validation, time.monotonic() - began)

    def _save(self) -> None:
        release_memory()
        save_checkpoint(self.run, self.model, self.optimizer, self.progress)

    def _save_model(self) -> None:
        self.folder.save_weights({name: weight.cpu().numpy() for name, weight in self.model.state_dict().items()})

    def _diverged(self, loss: float) -> UserError:
        return UserError(
            f"Training diverged after step {self.progress.step:,} (loss {loss:.3g}). Any model saved before is "
            "kept. Lower training.learning_rate and pass --restart."
        )
