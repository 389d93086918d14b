"""Shows a training's progress, as a live bar or as plain lines, and keeps its JSON Lines log."""

import json
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from pathlib import Path

import rich.console
import rich.progress

from s2s_cli.corpus.rows import shown_pair
from s2s_cli.errors import UserError
from s2s_cli.training.schedule import Progress
from s2s_cli.training.validation import Validation

log = logging.getLogger(__name__)

LINE_SECONDS = 10.0
CURVES = {"loss", "bleu", "learning_rate", "tokens_per_second"}


class Reporter:
    def __init__(self, log_file: Path | None, tensorboard: bool) -> None:
        """Without a file, as on all ranks but the first, there is no log and no bar."""
        self._log_file, self._board = log_file, None
        if log_file and tensorboard:
            from torch.utils.tensorboard import SummaryWriter

            self._board = SummaryWriter(log_file.with_name("tensorboard"))
        self._bar = rich.progress.Progress(
            rich.progress.BarColumn(bar_width=None),
            rich.progress.TextColumn("{task.description}", markup=False),
            console=rich.console.Console(stderr=True),
            disable=not log_file or not sys.stderr.isatty(),
            transient=True,
            refresh_per_second=2,
        )
        self._task = self._bar.add_task("starting", total=None)
        self._first: tuple[float, float] | None = None  # the time, and the share spent, when the end came in sight
        self._start_window()

    @contextmanager
    def live(self) -> Iterator[None]:
        self._start_window()
        with self._bar, self._board or nullcontext():
            yield

    def record(self, event: str, **fields: object) -> None:
        if not self._log_file:
            return
        if self._board:
            for name in CURVES & fields.keys():
                self._board.add_scalar(f"{event}/{name}", fields[name], fields["step"])
        try:
            with self._log_file.open("a", encoding="utf-8") as file:
                file.write(json.dumps({"event": event, **fields}, ensure_ascii=False) + "\n")
        except OSError as error:
            raise UserError(f"Cannot write {self._log_file}: {error.strerror}.") from error

    def update(self, progress: Progress, loss: float, tokens: int, rate: float, spent: float) -> None:
        """Note the latest updates, whose `loss` is summed over its `tokens`."""
        self._loss += loss
        self._tokens += tokens
        seconds = time.perf_counter() - self._window_start
        mean_loss, speed = self._loss / self._tokens, round(self._tokens / seconds)
        status = (
            f"step {progress.step:,}  epoch {progress.epochs:.1f}  loss {mean_loss:.3f}  "
            f"{speed:,} tokens/s{self._time_left(spent)}"
        )
        self._bar.update(self._task, description=status, completed=spent, total=1 if spent else None)
        if seconds >= LINE_SECONDS or spent >= 1:
            self.record("train", **_position(progress), loss=mean_loss, tokens_per_second=speed, learning_rate=rate)
            if self._bar.disable:
                log.info(status)
            self._start_window()

    def validated(self, progress: Progress, validation: Validation, duration: float) -> None:
        best = progress.best_step == progress.step
        self.record("valid", **_position(progress), **validation._asdict(), best=best, duration=round(duration, 2))
        log.info(
            f"Validation at step {progress.step:,}: loss {validation.loss:.3f}, "
            f"BLEU {validation.bleu:.2f}{' (best)' if best else ''}"
        )
        for source, translation in validation.samples:
            log.info(f"  {shown_pair(source, translation)}")
        self._window_start += duration

    def _start_window(self) -> None:
        self._window_start, self._loss, self._tokens = time.perf_counter(), 0.0, 0

    def _time_left(self, spent: float) -> str:
        now = time.perf_counter()
        if spent and self._first is None:
            self._first = now, spent
        if self._first is None or spent <= self._first[1]:
            return ""
        seconds = max(0.0, 1 - spent) * (now - self._first[0]) / (spent - self._first[1])
        return f"  {timedelta(seconds=round(seconds))} left"


def _position(progress: Progress) -> dict[str, float]:
    return {"step": progress.step, "epoch": round(progress.epochs, 3), "seconds": round(progress.seconds, 1)}
