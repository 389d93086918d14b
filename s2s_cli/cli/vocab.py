"""s2s vocab"""

from pathlib import Path
from typing import Annotated

import typer

from s2s_cli.cli.options import ConfigFile, Overrides


def command(
    config: ConfigFile,
    overrides: Overrides = None,
    output: Annotated[Path | None, typer.Option(metavar="DIR", help="Save the tokenizers in this new folder.")] = None,
) -> None:
    """Build the vocabulary as training would, and show how it fits the text.

    Example: s2s vocab --config configs/multi30k.yaml --set tokenizer.type=unigram
    """
    from s2s_cli.config.loading import load_config
    from s2s_cli.training.vocabulary_report import vocabulary_report

    print(vocabulary_report(load_config(config, overrides or []), output))
