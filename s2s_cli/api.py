"""`s2s train` and `s2s eval` as Python functions."""

import json
import signal
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from s2s_cli.decoding.translator import Translator
from s2s_cli.errors import UserError
from s2s_cli.storage.discovery import RUNS_FOLDER, Location

if TYPE_CHECKING:
    from s2s_cli.evaluation.metrics import Scores


def train(
    config: Location, output: Location | None = None, *, settings: Mapping[str, object] = {}, restart: bool = False
) -> Path:
    """Train, or resume, and return the run's folder. `settings` are those of `--set`: {"training.time": "5m"}."""
    started = time.monotonic()
    from s2s_cli.config.loading import load_config
    from s2s_cli.training import run

    overrides = [f"{key}={json.dumps(value, default=str, ensure_ascii=False)}" for key, value in settings.items()]
    folder = Path(output or RUNS_FOLDER / Path(config).stem)
    if number := run.train(load_config(Path(config), overrides), folder, restart=restart, started=started):
        signal.raise_signal(number)  # it was put off until the run had been saved
    return folder


def evaluate(
    model: Translator | Location,
    sources: Sequence[str] | None = None,
    references: Sequence[str] | None = None,
    *,
    beam: int = 1,
) -> "Scores":  # noqa: UP037  unquoted, `inspect.signature` would look for a name that is not imported
    """BLEU and chrF on these sentences, or else on the run's own test or validation set."""
    from s2s_cli.evaluation.metrics import Scorer
    from s2s_cli.evaluation.references import TestSet

    translator = model if isinstance(model, Translator) else Translator.load(model)
    if (sources is None) != (references is None):
        raise UserError("Give sources and references together, or neither to score the run's own test set.")
    test = TestSet.of_run(translator.folder.path) if sources is None else TestSet(sources, [references or []])
    scorer = Scorer(test.references, translator.description.bleu_tokenizer)
    return scorer.scores(translator.translate(test.sources, beam=beam))
