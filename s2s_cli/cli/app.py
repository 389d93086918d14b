"""Joins the commands, and turns a user's mistake into a message and exit code 2."""

import atexit
import gc
import io
import logging
import sys
from typing import Annotated

import typer

from s2s_cli.cli import evaluate, init, inspect, report, score, serve, train, translate, vocab
from s2s_cli.errors import UserError

EXTRAS = {"fastapi": "serve", "starlette": "serve", "uvicorn": "serve", "tensorboard": "tensorboard"}

app = typer.Typer(
    help="Train a translator on your own parallel text, translate with it, and score it.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("init")(init.command)
app.command("inspect")(inspect.command)
app.command("train")(train.command)
app.command("translate")(translate.command)
app.command("eval")(evaluate.command)
app.command("score")(score.command)
app.command("report")(report.command)
app.command("serve")(serve.command)
app.command("vocab")(vocab.command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"s2s {version('s2s-cli')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


class StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: the progress bar replaces sys.stderr to keep messages above itself.
        print(record.getMessage(), file=sys.stderr)


def skip_last_collection() -> None:
    """Python would end by collecting all that torch has made, for up to a second."""
    if "triton" not in sys.modules:  # which comes with a CUDA build, and lists its uncollected objects as leaks
        gc.freeze()


def main() -> None:
    atexit.register(skip_last_collection)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    logger = logging.getLogger("s2s_cli")
    logger.handlers, logger.propagate = [StderrHandler()], False
    logger.setLevel(logging.INFO)
    try:
        app(prog_name="s2s")
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except ModuleNotFoundError as error:  # an extra, or an install that is only for translating
        extra = EXTRAS.get(str(error.name))
        package = f".[{extra}]" if extra else "."
        print(f"Error: This needs {error.name}. In a clone of s2s, run: pip install '{package}'", file=sys.stderr)
        sys.exit(2)
