"""The training loop."""

import math
import time
from functools import lru_cache
from itertools import compress

import safetensors.torch
import torch
from torch import Tensor

from s2s_cli.allocator import release_memory
from s2s_cli.config.schema import Config, resolved
from s2s_cli.errors import UserError
from s2s_cli.models import build_model
from s2s_cli.models.hardware import Hardware
from s2s_cli.models.initialization import silence_sublayers
from s2s_cli.storage.model_folder import ModelFolder
from s2s_cli.storage.run_folder import RunFolder
from s2s_cli.training.batches import Epoch, Ids
from s2s_cli.training.checkpoints import load_checkpoint, save_checkpoint
from s2s_cli.training.gradients import Gradients
from s2s_cli.training.interruption import DEFERRED, deferred_signals
from s2s_cli.training.memory import tune_memory
from s2s_cli.training.optimizer import Optimizer
from s2s_cli.training.preparation import Prepared
from s2s_cli.training.ranks import Ranks
from s2s_cli.training.reporting import Reporter
from s2s_cli.training.schedule import Progress, has_budget, rate_factor, spent
from s2s_cli.training.validation import Validator

VALIDATION_SHARE = 0.05  # of the run's time
MOST_EPOCHS_UNWATCHED = 6  # with no budget, where only validations can end a run
CHECKPOINT_SECONDS = 120.0
EXIT_SECONDS = 1.5  # for the process to start before the clock does, and to end
CHECK_SECONDS = 0.5  # between looks at the loss, for which ranks wait for each other and a host for its GPU
DIVERGED_LOSS = 1000.0  # for each token; guessing costs about 10


class Trainer:
    """Every rank has one. They take each decision from numbers that all share, and so stay in step."""

    def __init__(
        self, config: Config, data: Prepared, folder: ModelFolder, run: RunFolder, hardware: Hardware, ranks: Ranks
    ) -> None:
        self.config, self.max_length, self.data = config.training, config.data.max_length, data
        self.folder, self.run, self.hardware, self.ranks = folder, run, hardware, ranks
        tune_memory()
        torch.manual_seed(self.config.seed)
        self.model = build_model(config.model, folder.tokenizers)
        if self.config.init_from:
            self.model.load_state_dict(safetensors.torch.load_file(run.initial_weights))
        elif config.model.init == "scaled":
            self.model.start_from_frequencies(torch.from_numpy(data.train.target_counts(len(folder.tokenizers.target))))
            if self.config.optimizer == "muon":
                silence_sublayers(self.model)
        self.model.to(hardware.device)
        self.gradients = Gradients(self.model, self.config, hardware, ranks)
        self.optimizer = Optimizer(self.model, self.config, hardware.dtype, ranks)
        self.validator = Validator(self.model, folder, data, hardware, ranks)
        self.reporter = Reporter(run.log if ranks.leads else None, self.config.tensorboard)
        self.progress = Progress()
        self._epoch = lru_cache(maxsize=1)(self._plan_epoch)
        self._unchecked: list[tuple[Tensor, int]] = []  # each update's loss on this rank, and its tokens on all

    def resume(self) -> None:
        self.progress = load_checkpoint(self.run, self.model, self.optimizer)
        if self.progress.best_step == self.progress.step:  # the last command may have died before saving it
            self._save_model()
        elif not self.folder.has_weights():  # the best model was moved away
            self.progress.best_loss = None

    def train(self, started: float) -> int | None:
        """Train until the budget is spent, or return the number of the signal that came first.

        `started` is the leader's `time.monotonic()` from which this command's time counts.
        """
        config, progress = self.config, self.progress
        origin, first_tokens = started - progress.seconds, progress.tokens
        interval = config.validate_every or self._validation_interval()

        with deferred_signals() as signals, self.hardware.in_use(), self.reporter.live():
            progress.seconds, signal = self._agree(origin, signals)
            began = saved = checked = progress.seconds
            # However small the budget, a new run makes one update, so that there is a model.
            share = spent(config, progress) if progress.step else 0.0
            while share < 1 and not signal:
                factor = rate_factor(config, progress, share)
                self._update(factor)
                progress.seconds, signal = self._agree(origin, signals)
                # Time for the last validation, but no more than training has had: slow first steps must not end it.
                relative_cost = min(1.0, 1.5 * self.validator.cost_in_tokens / (progress.tokens - first_tokens))
                share = spent(config, progress, reserve=relative_cost * (progress.seconds - began) + EXIT_SECONDS)
                validating, saving = progress.step % interval == 0, progress.seconds - saved > CHECKPOINT_SECONDS
                if validating or saving or signal or share >= 1 or progress.seconds - checked > CHECK_SECONDS:
                    checked = progress.seconds
                    self.reporter.update(progress, *self._check(), factor * resolved(config.learning_rate), share)
                if validating or saving:
                    (self._validate if validating else self._save)()
                    saved, share = progress.seconds, max(share, spent(config, progress))
            if share < 1:
                self._save()
                if progress.best_loss is None:
                    self._save_model()
                return signal
            if progress.validated_step != progress.step or progress.best_loss is None:
                self._validate()
        return None

    def _agree(self, origin: float, signals: list[int]) -> tuple[float, int]:
        """The run's seconds by the leader's clock, and a signal that any rank has received, or 0."""
        seconds, *counts = self.ranks.sum(
            [self.ranks.leads * (time.monotonic() - origin), *map(signals.count, DEFERRED)]
        )
        return seconds, next(compress(DEFERRED, counts), 0)

    def _validation_interval(self) -> int:
        """In steps. It follows from the first epoch, so that a resumed run validates at the same ones."""
        epochs = self.validator.cost_in_tokens / VALIDATION_SHARE / self.data.train.tokens
        if not has_budget(self.config):
            epochs = min(epochs, MOST_EPOCHS_UNWATCHED)
        return math.ceil(epochs * len(self._epoch(0)[1]) / self.config.accumulate)

    def _update(self, rate_factor: float) -> None:
        progress = self.progress
        epoch, plan = self._epoch(progress.epoch)
        batches = plan[progress.batch : progress.batch + self.config.accumulate]
        loss, tokens = self.gradients.compute(epoch, batches, progress.step), sum(map(epoch.tokens, batches))
        norm = self.optimizer.step(rate_factor)
        self._unchecked.append((loss + 0 * norm, tokens))  # not a number, if the gradient was not finite
        progress.count_update(tokens, len(batches), len(plan))

    def _check(self) -> tuple[float, int]:
        """The summed loss and the tokens since the last check. One comes before anything is saved."""
        losses, tokens = zip(*self._unchecked, strict=True)
        self._unchecked.clear()
        (loss,) = self.ranks.sum([float(torch.stack(losses).sum())])
        if not loss < DIVERGED_LOSS * sum(tokens):
            raise self._diverged(loss / sum(tokens))
        return loss, sum(tokens)

    def _plan_epoch(self, number: int) -> tuple[Epoch, list[Ids]]:
        config = self.config
        epoch = self.data.train.epoch([config.seed, number, 1], resolved(config.join), self.max_length)
        return epoch, epoch.plan([config.seed, number], config.batch_tokens, config.batch_sentences)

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
        if self.ranks.leads:
            save_checkpoint(self.run, self.model, self.optimizer, self.progress)

    def _save_model(self) -> None:
        if self.ranks.leads:
            self.folder.save_weights({name: weight.cpu().numpy() for name, weight in self.model.state_dict().items()})

    def _diverged(self, loss: float) -> UserError:
        return UserError(
            f"Training diverged after step {self.progress.step:,} (loss {loss:.3g}). Any model saved before is "
            "kept. Lower training.learning_rate and pass --restart."
        )
