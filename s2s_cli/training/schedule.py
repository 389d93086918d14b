"""How far a run has come, when it ends, and the learning rate on the way."""

import math
from dataclasses import dataclass

from s2s_cli.config.schema import TrainingConfig

DECAY_SHARE = 0.7  # of the budget, at its end
ANNEALING = 0.3  # with no budget: the length of the final decay, as a share of the steps before it
GAIN = 0.01  # with no budget: the share by which the validation loss must fall to count as progress
STALE_SHARE = 0.25  # with no budget: the share of the steps so far that must have passed without progress


@dataclass
class Progress:
    """With the weights and the optimiser's state, this is all that resuming needs."""

    step: int = 0
    epoch: int = 0
    batch: int = 0  # batches of this epoch that are done
    epochs: float = 0.0
    seconds: float = 0.0  # of all commands on this run together
    tokens: int = 0
    validated_step: int = 0
    best_step: int = 0
    best_bleu: float = -1.0
    best_loss: float | None = None  # of the best model
    lowest_loss: float | None = None  # as of the last gain
    gain_step: int = 0
    stale_validations: int = 0
    plateau_step: int | None = None

    def count_update(self, tokens: int, batches: int, batches_in_epoch: int) -> None:
        self.step, self.tokens, self.batch = self.step + 1, self.tokens + tokens, self.batch + batches
        self.epochs = self.epoch + self.batch / batches_in_epoch
        if self.batch == batches_in_epoch:
            self.epoch, self.batch = self.epoch + 1, 0

    def note_validation(self, loss: float, bleu: float, config: TrainingConfig) -> None:
        """The best model has the highest BLEU, and among equals the lowest loss."""
        self.validated_step = self.step
        if self.best_loss is None or (bleu, -loss) > (self.best_bleu, -self.best_loss):
            self.best_step, self.best_bleu, self.best_loss = self.step, bleu, loss
        if self.lowest_loss is None or loss < (1 - GAIN) * self.lowest_loss:
            self.lowest_loss, self.gain_step, self.stale_validations = loss, self.step, 0
        else:
            self.stale_validations += 1
        # A large corpus has many validations in an epoch, and its small gains take more than a few to add up.
        stale = self.stale_validations >= config.patience and self.step - self.gain_step >= STALE_SHARE * self.step
        if stale and not has_budget(config) and self.plateau_step is None:
            self.plateau_step = self.step


def has_budget(config: TrainingConfig) -> bool:
    return bool(config.time or config.epochs or config.steps)


def spent(config: TrainingConfig, progress: Progress, reserve: float = 0.0) -> float:
    """The share of the budget that is used. `reserve` is the seconds that finishing will take."""
    if not has_budget(config):
        if progress.plateau_step is None:
            return 0.0
        annealed = (progress.step - progress.plateau_step) / math.ceil(ANNEALING * progress.plateau_step)
        return 1 - DECAY_SHARE * (1 - annealed)
    return max(
        (progress.seconds + reserve) / (config.time or math.inf),
        progress.epochs / (config.epochs or math.inf),
        progress.step / (config.steps or math.inf),
    )


def rate_factor(config: TrainingConfig, progress: Progress, share_spent: float) -> float:
    """The next update's learning rate, as a share of the peak."""
    warmup = min(1.0, (progress.step + 1) / max(1, config.warmup_steps))
    if config.schedule == "linear":
        return max(0.0, min(warmup, (1 - share_spent) / DECAY_SHARE))
    if config.schedule == "halving" and progress.epochs >= config.halve_after:
        return warmup * 0.5 ** (1 + int(2 * (progress.epochs - config.halve_after)))
    return warmup
