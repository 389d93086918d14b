"""s2s train"""

import time
from pathlib import Path
from typing import Annotated

import typer

from s2s_cli.cli.options import ConfigFile, Overrides, Threads


def command(
    config: ConfigFile,
    output: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run's folder. Default: runs/<config name>.")
    ] = None,
    overrides: Overrides = None,
    restart: Annotated[bool, typer.Option("--restart", help="Move the folder's old run aside and start anew.")] = False,
    threads: Threads = None,
    devices: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Train on N GPUs, or in N processes on the CPU.")
    ] = None,
) -> None:
    """Train a model. The same command resumes.

    Example: s2s train --config configs/multi30k.yaml --set training.time=5m
    """
    started = time.monotonic()
    from s2s_cli.config.loading import load_config
    from s2s_cli.storage.discovery import RUNS_FOLDER
    from s2s_cli.training.run import train

    hardware = [f"training.{key}={value}" for key, value in (("threads", threads), ("devices", devices)) if value]
    settings = load_config(config, [*(overrides or []), *hardware])
    if signal := train(settings, output or RUNS_FOLDER / config.stem, restart=restart, started=started):
        raise typer.Exit(128 + signal)
