"""s2s translate"""

import sys
from io import BufferedIOBase
from typing import Annotated, cast

import typer

from s2s_cli.cli.options import (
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


def command(
    models: ModelPaths = None,
    beam: Beam = None,
    length_penalty: LengthPenalty = 1.0,
    n_best: Annotated[int, typer.Option(metavar="N", min=1, help="Give N translations of each line, as JSON.")] = 1,
    sample: Annotated[bool, typer.Option("--sample", help="Draw translations at random instead of searching.")] = False,
    temperature: Annotated[
        float | None,
        typer.Option(min=0.001, max=1000, callback=finite, help="With --sample: lower is more cautious. Default: 1."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="With --sample: the random seed.")] = 1,
    alignments: Annotated[
        bool, typer.Option("--alignments", help="Give JSON with the source word that each target word attends to.")
    ] = False,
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
    from s2s_cli.decoding.pieces import MAX_LINE_CHARACTERS
    from s2s_cli.decoding.translator import Decoding, Translator
    from s2s_cli.lines import stream_lines

    if sample and beam:
        raise UserError("--sample does not search, so it takes no --beam. --n-best N draws N samples.")
    if temperature and not sample:
        raise UserError("--temperature needs --sample.")
    if beam and n_best > beam:
        raise UserError(f"A beam of {beam} cannot give {n_best} translations. Raise --beam, or leave it out.")
    plain, temperature = not (as_json or alignments or n_best > 1), (temperature or 1.0) if sample else None
    decoding = Decoding(beam or n_best, length_penalty, temperature, seed, whole_lines, scored=not plain)
    if alignments and models and len(models) > 1:
        raise UserError("--alignments takes one --model.")

    translator = Translator.load(models, device=device, precision=precision, threads=threads)
    align = None
    if alignments:
        from s2s_cli.decoding.alignment import Aligner

        align = Aligner(translator.folder).fields
    stdin, done = cast(BufferedIOBase, sys.stdin.buffer), 0
    for lines in stream_lines(stdin, "standard input", encoding, limit=MAX_LINE_CHARACTERS):
        for line, best in zip(lines, translator.stream(lines, decoding, first_line=done), strict=True):
            print(best[0].text if plain else json_line(line, best[:n_best], align(best[0]) if align else {}))
        sys.stdout.flush()
        done += len(lines)
    translator.report()
