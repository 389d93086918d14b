"""s2s serve"""

from pathlib import Path
from typing import Annotated

import typer

from s2s_cli.cli.options import Beam, Device, Precision, Threads


def command(
    models: Annotated[
        list[Path] | None,
        typer.Option("--model", metavar="DIR", help="A run or its model/. Repeat it for other pairs of languages."),
    ] = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any that is free.")] = 5000,
    api_key: Annotated[
        str | None, typer.Option(metavar="KEY", envvar="S2S_API_KEY", help="Translate only for those who send it.")
    ] = None,
    beam: Beam = None,
    device: Device = "cpu",
    precision: Precision = None,
    threads: Threads = None,
) -> None:
    """Serve models over HTTP, with LibreTranslate's API and a page to try them.

    Example: s2s serve --model runs/de-en --model runs/en-de
    """
    from s2s_cli.cores import allowed_cores
    from s2s_cli.decoding.translator import Decoding, Translator
    from s2s_cli.server.app import create_app, serve
    from s2s_cli.server.batching import Batcher
    from s2s_cli.storage.discovery import find_models

    translators = [Translator.load(path, device=device, precision=precision, threads=1) for path in find_models(models)]
    serve(create_app(Batcher(translators, Decoding(beam or 1), threads or allowed_cores()), api_key), host, port)
