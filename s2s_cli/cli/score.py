"""s2s score"""

from pathlib import Path
from typing import Annotated

import typer

from s2s_cli.cli.options import Device, Encoding, JsonLines, LengthPenalty, ModelPaths, Precision, Threads, finite
from s2s_cli.errors import UserError


def command(
    models: ModelPaths = None,
    source: Annotated[Path | None, typer.Option(metavar="FILE", help="Source sentences.")] = None,
    target: Annotated[Path | None, typer.Option(metavar="FILE", help="Their translations, line for line.")] = None,
    rerank: Annotated[
        Path | None, typer.Option(metavar="FILE", help="N-best lists from translate. Prints the best of each.")
    ] = None,
    weight: Annotated[
        float,
        typer.Option(min=0, max=1, callback=finite, help="With --rerank: this model's share of the new score."),
    ] = 1.0,
    length_penalty: LengthPenalty = 1.0,
    as_json: JsonLines = False,
    encoding: Encoding = "utf-8",
    device: Device = "cpu",
    precision: Precision = None,
    threads: Threads = None,
) -> None:
    """Print log p(target | source) for each pair, or rerank n-best lists.

    Example: s2s score --source test.de --target test.en
    """
    from s2s_cli.decoding import n_best
    from s2s_cli.decoding.runtime import Runtime
    from s2s_cli.decoding.translator import Translator
    from s2s_cli.lines import read_aligned
    from s2s_cli.text.normalize import normalize

    runtime = Runtime(device=device, precision=precision, threads=threads)
    if source and target and not rerank:
        sources, targets = read_aligned([source, target], encoding)
        scored = Translator.load(models, **runtime).score(sources, targets, length_penalty)
        for line, pair in zip(sources, scored, strict=True):
            print(n_best.json_line(line, [pair]) if as_json else f"{pair.log_probability:.4f}")
    elif rerank and not source and not target:
        translator = Translator.load(models, **runtime)
        for line, ranked in n_best.rerank(translator, rerank, encoding, weight, length_penalty):
            print(n_best.json_line(line, ranked) if as_json else normalize(ranked[0].text))
    else:
        raise UserError("Give either --source and --target, or --rerank.")
