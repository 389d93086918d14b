"""s2s init"""

import re
from pathlib import Path
from typing import Annotated

import typer

from s2s_cli.cli.options import Columns, Encoding, Member
from s2s_cli.errors import UserError


def command(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE [FILE]", help="One file of pairs, or a source and a target file."),
    ] = None,
    source_lang: Annotated[str | None, typer.Option(metavar="CODE", help="The language to translate from.")] = None,
    target_lang: Annotated[str | None, typer.Option(metavar="CODE", help="The language to translate into.")] = None,
    columns: Columns = None,
    member: Member = None,
    encoding: Encoding = "utf-8",
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The config to write. Default: SOURCE-TARGET.yaml.")
    ] = None,
    demo: Annotated[bool, typer.Option("--demo", help="Write demo.yaml and a synthetic corpus instead.")] = False,
) -> None:
    """Write a config for your files, and show their first pairs.

    It reads TSV, CSV, xlsx, JSON Lines, TMX, XLIFF, PO and line-aligned text, also compressed or zipped.

    Example: s2s init memory.tmx --source-lang en --target-lang zh
    """
    from s2s_cli.corpus.rows import Request
    from s2s_cli.corpus.starter import start, start_demo

    if demo and not files:
        config = output or Path("demo.yaml")
        print(start_demo(config, config.parent / "phrasebook"))
    elif not demo and files and len(files) <= 2 and source_lang and target_lang:
        request = Request.of_options(source_lang, target_lang, columns, member, encoding)
        name = re.sub(r"[^\w-]", "_", f"{source_lang}-{target_lang}")
        print("\n".join(start(files, request, output or Path(f"{name}.yaml"))))
    else:
        raise UserError("Give one or two files with --source-lang and --target-lang, or --demo alone.")
