"""s2s translate"""

import sys
from io import BufferedIOBase
from typing import Annotated, cast

import typer

from s2s_cli.cli.options import (
    MAX_HYPOTHESES,
    Beam,
    Device,
    Encoding,
    JsonLines,
    LengthPenalty,
    ModelPaths,
    Precision,
    Threads,
    WholeLines,
    finite,
)
from s2s_cli.errors import UserError

HYPOTHESES_AT_ONCE = 50_000


def command(
    models: ModelPaths = None,
    beam: Beam = None,
    length_penalty: LengthPenalty = 1.0,
    n_best: Annotated[
        int, typer.Option(metavar="N", min=1, max=MAX_HYPOTHESES, help="Give N translations of each line, as JSON.")
    ] = 1,
    sample: Annotated[bool, typer.Option("--sample", help="Draw translations at random instead of searching.")] = False,
    temperature: Annotated[
        float | None,
        typer.Option(min=0.001, max=1000, callback=finite, help="With --sample: lower is more cautious. Default: 1."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="With --sample: the random seed.")] = 1,
    whole_lines: WholeLines = False,
    as_json: JsonLines = False,
    encoding: Encoding = "utf-8",
    device: Device = "cpu",
    precision: Precision = None,
    threads: Threads = None,
) -> None:
    """Translate standard input, one line out for each line in.

    Example: s2s translate --model runs/multi30k --beam 5 < input.txt > output.txt
    """
    from s2s_cli.decoding.n_best import json_line
    from s2s_cli.decoding.runtime import Runtime
    from s2s_cli.decoding.translator import MAX_SENTENCE_CHARACTERS, Decoding, Translator
    from s2s_cli.lines import stream_lines
    from s2s_cli.storage.discovery import find_models

    if sample and beam:
        raise UserError("--sample does not search, so it takes no --beam. --n-best N draws N samples.")
    if temperature and not sample:
        raise UserError("--temperature needs --sample.")
    if beam and n_best > beam:
        raise UserError(f"A beam of {beam} cannot give {n_best} translations. Raise --beam, or leave it out.")
    decoding = Decoding(beam or n_best, length_penalty, (temperature or 1.0) if sample else None, seed, whole_lines)

    translator = Translator.load(find_models(models), Runtime(device, precision, threads))
    stdin, done, most = cast(BufferedIOBase, sys.stdin.buffer), 0, HYPOTHESES_AT_ONCE // decoding.width
    for arrived in stream_lines(stdin, "standard input", encoding, limit=MAX_SENTENCE_CHARACTERS):
        for lines in (arrived[start : start + most] for start in range(0, len(arrived), most)):
            found = zip(lines, translator.hypotheses(lines, decoding, first_line=done), strict=True)
            output = (json_line(line, best[:n_best]) if as_json or n_best > 1 else best[0].text for line, best in found)
            print("\n".join(output), flush=True)
            done += len(lines)
    translator.report()
