"""s2s report"""

from pathlib import Path
from typing import Annotated

import typer

from s2s_cli.cli.options import Beam


def command(
    models: Annotated[
        list[Path] | None,
        typer.Option("--model", metavar="DIR", help="A run. Repeat it to compare. Default: the latest under ./runs."),
    ] = None,
    output: Annotated[Path, typer.Option(metavar="FILE", help="The page to write.")] = Path("report.html"),
    beam: Beam = None,
) -> None:
    """Write one HTML page about one run or several: curves, scores, attention and examples.

    Example: s2s report --model runs/framework1 --model runs/transformer
    """
    from s2s_cli.report.page import write_report
    from s2s_cli.storage.discovery import find_models

    write_report(find_models(models), beam or 1, output)
    print(f"Wrote {output}")
