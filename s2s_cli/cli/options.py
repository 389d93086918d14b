"""Options that several commands share."""

import math
from pathlib import Path
from typing import Annotated, Literal

import typer

from s2s_cli.cores import MAX_THREADS


def finite(number: float | None) -> float | None:
    """Typer's `min` and `max` let NaN through."""
    if number is not None and not math.isfinite(number):
        raise typer.BadParameter("it must be a number.")
    return number


ConfigFile = Annotated[Path, typer.Option("--config", metavar="FILE", help="The YAML config.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, as in training.time=5m. May be repeated."),
]
ModelPaths = Annotated[
    list[Path] | None,
    typer.Option(
        "--model",
        metavar="DIR",
        help="A run, or the model/ inside it. Repeat it for an ensemble. "
        "Default: $S2S_MODEL, else the latest run under ./runs.",
    ),
]
Beam = Annotated[
    int | None,
    typer.Option("--beam", metavar="N", min=1, help="Search with N hypotheses. Default: greedy."),
]
LengthPenalty = Annotated[
    float,
    typer.Option(
        "--length-penalty",
        min=0,
        max=10,
        callback=finite,
        help="A score is the log-probability divided by the length to this power.",
    ),
]
WholeLines = Annotated[
    bool, typer.Option("--whole-lines", help="Give the model each line whole, and not sentence by sentence.")
]
Columns = Annotated[
    str | None,
    typer.Option(
        "--columns",
        metavar="LIST",
        help="What a table's columns hold, as in target,source or id,de,en; or source=NAME,target=NAME.",
    ),
]
Member = Annotated[
    str | None, typer.Option("--member", metavar="NAME", help="The file in a zip archive, or the sheet in a workbook.")
]
JsonLines = Annotated[bool, typer.Option("--json", help="Print a JSON object with scores for each line.")]
Encoding = Annotated[
    str, typer.Option("--encoding", metavar="NAME", help="The encoding of input that has no byte order mark.")
]
Device = Annotated[str, typer.Option("--device", metavar="NAME", help="Where to translate: cpu, cuda or cuda:N.")]
Precision = Annotated[
    Literal["int8", "fp32"] | None,
    typer.Option("--precision", help="Of matrix products. Default: int8 on a CPU, fp32 on a GPU."),
]
Threads = Annotated[
    int | None,
    typer.Option("--threads", metavar="N", min=1, max=MAX_THREADS, help="CPU threads. Default: every allowed core."),
]
