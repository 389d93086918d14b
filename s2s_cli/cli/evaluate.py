"""s2s eval"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from s2s_cli.cli.options import Beam, Device, Encoding, LengthPenalty, ModelPaths, Precision, Threads
from s2s_cli.errors import UserError


def command(
    models: ModelPaths = None,
    source: Annotated[Path | None, typer.Option(metavar="FILE", help="Sentences to translate and score.")] = None,
    reference: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Reference translations. Repeat it for several.")
    ] = None,
    hypothesis: Annotated[Path | None, typer.Option(metavar="FILE", help="Score this output, with no model.")] = None,
    lang: Annotated[
        str | None, typer.Option(metavar="CODE", help="The target language, which chooses BLEU's tokenizer.")
    ] = None,
    tokenize: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="BLEU's tokenizer: 13a, zh, intl, char, none and others."),
    ] = None,
    beam: Beam = None,
    length_penalty: LengthPenalty = 1.0,
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="Also save the translations here.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    encoding: Encoding = "utf-8",
    device: Device = "cpu",
    precision: Precision = None,
    threads: Threads = None,
) -> None:
    """Score a model, or a file of translations, with BLEU and chrF.

    With no files, it scores the run's test set, else its validation set.

    Example: s2s eval --hypothesis output.txt --reference test.en --lang en
    """
    from s2s_cli.decoding.runtime import Runtime
    from s2s_cli.decoding.translator import Decoding
    from s2s_cli.evaluation.evaluate import evaluate_file, evaluate_model
    from s2s_cli.evaluation.metrics import tokenizer_for

    tokenize = tokenize or (tokenizer_for(lang) if lang else None)
    if hypothesis:
        if models or source or beam or output:
            raise UserError(
                "--hypothesis scores an existing file, so it takes no --model, --source, --beam or --output."
            )
        if not reference or not tokenize:
            raise UserError("--hypothesis needs --reference, and the target language as --lang (or --tokenize).")
        scores = evaluate_file(hypothesis, reference, tokenize, encoding)
    elif bool(source) != bool(reference):
        raise UserError("Give --source and --reference together, or neither to score the run's own test set.")
    else:
        files = [source, *reference] if source and reference else []
        decoding, runtime = Decoding(beam or 1, length_penalty), Runtime(device, precision, threads)
        scores = evaluate_model(models, files, decoding, runtime, tokenize=tokenize, output=output, encoding=encoding)

    if as_json:
        print(json.dumps(asdict(scores)))
    else:
        print(f"BLEU   {scores.bleu:6.2f}  {scores.signature}")
        print(f"chrF   {scores.chrf:6.2f}  {scores.chrf_signature}")
        print(f"Exact  {scores.exact_matches / scores.sentences:6.1%}  {scores.exact_matches} of {scores.sentences}")
