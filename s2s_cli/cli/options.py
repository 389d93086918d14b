"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigFile = Annotated[Path, typer.Option("--config", metavar="FILE", help="The YAML config.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, as in training.time=5m. May be repeated."),
]
ModelPath = Annotated[
    Path | None,
    typer.Option(
        "--model",
        metavar="DIR",
        help="A run, or the model/ inside it. Default: $S2S_MODEL, else the latest run under ./runs.",
    ),
]
Encoding = Annotated[
    str, typer.Option("--encoding", metavar="NAME", help="The encoding of input that has no byte order mark.")
]
Device = Annotated[str, typer.Option("--device", metavar="NAME", help="Where to translate: cpu, cuda or cuda:N.")]
