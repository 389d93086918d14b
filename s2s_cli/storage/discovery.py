"""Finds the model that a command means."""

import json
import logging
import os
from collections.abc import Sequence
from pathlib import Path

from s2s_cli.errors import UserError

log = logging.getLogger(__name__)

Location = str | os.PathLike[str]

RUNS_FOLDER = Path("runs")
RECORD_FILE = "s2s-run.json"
MODEL_FOLDER = "model"
DESCRIPTION_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"


def find_models(given: Location | Sequence[Location] | None) -> list[Path]:
    """The model folder in or at each path given, else `$S2S_MODEL`'s, else that of the latest run under ./runs."""
    if isinstance(given, str | os.PathLike):
        given = [given]
    if not given:
        given = [Path(os.environ.get("S2S_MODEL") or _latest_run())]
        log.info(f"Using the model in {given[0]}")
    return [_model_folder(Path(path)) for path in given]


def _model_folder(given: Path) -> Path:
    for folder in (given / MODEL_FOLDER, given):
        if (folder / DESCRIPTION_FILE).exists():
            if not (folder / WEIGHTS_FILE).exists():
                raise UserError(f"{folder} has no {WEIGHTS_FILE}. Training saves it at its first validation.")
            return folder
    raise UserError(f"{given} holds no model. Give --model a run's folder, or the model/ folder inside it.")


def _latest_run() -> Path:
    ranked = []
    for file in RUNS_FOLDER.rglob(RECORD_FILE):
        weights = file.parent / MODEL_FOLDER / WEIGHTS_FILE
        try:
            record = json.loads(file.read_bytes())
            rank = (not record["demo"], record["finished_at"] or 0, weights.stat().st_mtime)
        except OSError, ValueError, KeyError:
            continue  # no model yet
        ranked.append((rank, file.parent))
    if not ranked:
        raise UserError("There is no model under ./runs. Train one with s2s train, or name one with --model.")
    return max(ranked)[1]
