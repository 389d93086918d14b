"""The training loop."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from itertools import compress

import torch
from torch import Tensor

from s2s_cli.allocator import release_memory
from s2s_cli.config.schema import Config, resolved
from s2s_cli.errors import UserError
from s2s_cli.models.base import Model
from s2s_cli.models.hardware import Hardware
from s2s_cli.storage.model_folder import ModelFolder
from s2s_cli.storage.run_folder import RunFolder
from s2s_cli.training.batches import Corpus, Epoch, Ids
from s2s_cli.training.checkpoints import load_checkpoint, save_checkpoint
from s2s_cli.training.gradients import Gradients
from s2s_cli.training.interruption import DEFERRED, deferred_signals
from s2s_cli.training.optimizer import Optimizer
from s2s_cli.training.preparation import Prepared
from s2s_cli.training.ranks import Ranks
from s2s_cli.training.reporting import Reporter
from s2s_cli.training.schedule import Progress, has_budget, rate_factor, spent
from s2s_cli.training.validation import Validator

VALIDATION_SHARE = 0.05  # of the run's time
MOST_EPOCHS_UNWATCHED = 6  # with no budget, where only validations can end a run
CHECKPOINT_SECONDS = 120.0
EXIT_SECONDS = 0.8  # for the process to start before the clock does, and to end
CHECK_SECONDS = 0.5  # between looks at the loss, for which ranks wait for each other and a host for its GPU
DIVERGED_LOSS = 1000.0  # for each token; guessing costs about 10


class Trainer:
    """Every rank has one. They take each decision from numbers that all share, and so stay in step."""

    def __init__(
        self,
        model: Model,
        config: Config,
        data: Prepared,
        folder: ModelFolder,
        run: RunFolder,
        hardware: Hardware,
        ranks: Ranks,
        await_graphs: Callable[[], None],
    ) -> None:
        self.config, self.data = config.training, data
        self.folder, self.run, self.hardware, self.ranks = folder, run, hardware, ranks
        self.model, self._await_graphs = model.to(hardware.device), await_graphs
        counts = data.train.targets.counts(len(folder.tokenizers.target))
        self.gradients = Gradients(self.model, self.config, hardware, ranks, counts)
        self.optimizer = Optimizer(self.model, self.config, hardware.dtype, ranks)
        self.validator = Validator(self.model, folder, data, hardware, ranks)
        self.reporter = Reporter(run.log if ranks.leads else None, self.config.tensorboard)
        self.progress = Progress()
        # Not a method: in a cycle of references the ranks' threads would live on, and can abort Python as it ends.
        self._epoch = lru_cache(maxsize=1)(partial(_plan_epoch, data.train, config))
        self._interval = self._validation_interval()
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
        progress = self.progress
        with deferred_signals() as signals, self.hardware.in_use(), self.reporter.live():
            if signal := self._loop(started - progress.seconds, signals):
                self._save()
                if progress.best_loss is None:
                    self._save_model()
            elif progress.validated_step != progress.step or progress.best_loss is None:
                self._validate()
        return signal

    def _loop(self, origin: float, signals: list[int]) -> int | None:
        config, progress = self.config, self.progress
        progress.seconds, signal = self._agree(origin, signals)
        start, saved, checked = replace(progress), progress.seconds, progress.seconds
        share = spent(config, progress) if progress.step else 0.0  # any budget allows a new run one update
        while share < 1 and not signal:
            factor = rate_factor(config, progress, share)
            self._update(factor)
            progress.seconds, signal = self._agree(origin, signals)
            share = spent(config, progress, reserve=self._finishing_seconds(start))
            validating, saving = self._validation_is_due(), progress.seconds - saved > CHECKPOINT_SECONDS
            if validating or saving or signal or share >= 1 or progress.seconds - checked > CHECK_SECONDS:
                checked = progress.seconds
                self.reporter.update(progress, *self._check(), factor * resolved(config.learning_rate), share)
            if validating or saving:
                (self._validate if validating else self._save)()
                saved, share = progress.seconds, max(share, spent(config, progress))
        return signal if share < 1 else None

    def _finishing_seconds(self, start: Progress) -> float:
        """For the last validation, but no more than training has had: slow first steps must not end it."""
        relative_cost = min(1.0, 1.5 * self.validator.cost_in_tokens / (self.progress.tokens - start.tokens))
        return relative_cost * (self.progress.seconds - start.seconds) + EXIT_SECONDS

    def _validation_is_due(self) -> bool:
        config, progress = self.config, self.progress
        if config.validate_every:
            return progress.step % config.validate_every == 0
        steps_left = progress.step * ((config.time or math.inf) / progress.seconds - 1)
        return progress.step % self._interval == 0 and steps_left > self._interval / 2  # or the last one will do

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

    def _validate(self) -> None:
        began = time.monotonic()
        release_memory()
        if self.hardware.device.type == "cpu":  # where validation runs on them
            self._await_graphs()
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


def _plan_epoch(corpus: Corpus, config: Config, number: int) -> tuple[Epoch, list[Ids]]:
    training = config.training
    epoch = corpus.epoch([training.seed, number, 1], resolved(training.join), config.data.max_length)
    return epoch, epoch.plan([training.seed, number], training.batch_tokens, training.batch_sentences)
