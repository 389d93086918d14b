"""s2s eval"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from s2s_cli.cli.options import (
    Beam,
    Columns,
    Device,
    Encoding,
    LengthPenalty,
    Member,
    ModelPaths,
    Precision,
    Threads,
    WholeLines,
)
from s2s_cli.errors import UserError


def command(
    models: ModelPaths = None,
    source: Annotated[Path | None, typer.Option(metavar="FILE", help="Sentences to translate and score.")] = None,
    reference: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Reference translations. Repeat it for several.")
    ] = None,
    test: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Instead of those two, pairs in any format that training reads.")
    ] = None,
    columns: Columns = None,
    member: Member = None,
    hypothesis: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Score this output, with no model. Repeat it to compare.")
    ] = None,
    lang: Annotated[
        str | None, typer.Option(metavar="CODE", help="The target language, which chooses BLEU's tokenizer.")
    ] = None,
    source_lang: Annotated[
        str | None, typer.Option(metavar="CODE", help="The source language, for --test with --hypothesis.")
    ] = None,
    tokenize: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="BLEU's tokenizer: 13a, zh, intl, char, none and others."),
    ] = None,
    chrf_plus_plus: Annotated[bool, typer.Option("--chrf++", help="Also give chrF++.")] = False,
    ter: Annotated[bool, typer.Option("--ter", help="Also give TER.")] = False,
    beam: Beam = None,
    length_penalty: LengthPenalty = 1.0,
    whole_lines: WholeLines = False,
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="Also save the translations here.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    encoding: Encoding = "utf-8",
    device: Device = "cpu",
    precision: Precision = None,
    threads: Threads = None,
) -> None:
    """Score a model or a file of translations with BLEU and chrF, or compare several.

    With no files, it scores the run's test set, else its validation set.

    Example: s2s eval --hypothesis output.txt --reference test.en --lang en
    """
    from s2s_cli.corpus.rows import Request
    from s2s_cli.decoding.runtime import Runtime
    from s2s_cli.decoding.translator import Decoding
    from s2s_cli.evaluation.evaluate import System, translate_test_set
    from s2s_cli.evaluation.metrics import Scorer, tokenizer_for
    from s2s_cli.evaluation.references import TestSet
    from s2s_cli.evaluation.tables import results
    from s2s_cli.lines import read_aligned, read_lines
    from s2s_cli.storage.discovery import find_models
    from s2s_cli.storage.model_folder import ModelFolder

    def pairs(file: Path, *languages: str) -> TestSet:
        request = Request.of_options(source_lang or languages[0], lang or languages[1], columns, member, encoding)
        return TestSet.of_pairs(file, replace(request, assume_order=True))

    tokenize = tokenize or (tokenizer_for(lang) if lang else None)
    more = ["chrf++"] * chrf_plus_plus + ["ter"] * ter
    if (source or reference) if test else (columns or member):
        raise UserError("--test takes the place of --source and --reference, and --columns and --member need it.")
    if hypothesis:
        if models or source or beam or output:
            raise UserError(
                "--hypothesis scores an existing file, so it takes no --model, --source, --beam or --output."
            )
        if test and lang and source_lang and tokenize:
            outputs, references = [read_lines(file, encoding) for file in hypothesis], pairs(test).references
        elif reference and tokenize:
            lines = read_aligned([*hypothesis, *reference], encoding)
            outputs, references = lines[: len(hypothesis)], lines[len(hypothesis) :]
        else:
            raise UserError(
                "--hypothesis needs --reference and the target language as --lang (or --tokenize); "
                "or --test with --source-lang and --lang."
            )
        scorer = Scorer(references, tokenize, more)
        systems = list(map(System, map(str, hypothesis), outputs, strict=True))
    elif bool(source) != bool(reference):
        raise UserError("Give --source and --reference together, or neither to score the run's own test set.")
    else:
        folders = find_models(models)
        model = ModelFolder.open(folders[0]).description
        if source and reference:
            test_set = TestSet.of_lines([source, *reference], encoding)
        else:
            test_set = pairs(test, model.source_lang, model.target_lang) if test else TestSet.of_run(folders[0])
        scorer = Scorer(test_set.references, tokenize or model.bleu_tokenizer, more)
        decoding = Decoding(beam or 1, length_penalty, whole_lines=whole_lines)
        runtime = Runtime(device=device, precision=precision, threads=threads)
        systems = translate_test_set(folders, test_set, decoding, runtime, output)
    print(results(scorer, systems, as_json))
