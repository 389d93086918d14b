"""Joins the commands, and turns a user's mistake into a message and exit code 2."""

import io
import logging
import sys

import typer

from s2s_cli.cli import evaluate, init, inspect, score, train, translate, vocab
from s2s_cli.errors import UserError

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
app.command("vocab")(vocab.command)


class StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: the progress bar replaces sys.stderr to keep messages above itself.
        print(record.getMessage(), file=sys.stderr)


def main() -> None:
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
