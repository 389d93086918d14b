"""`s2s eval`: scores a file of translations, or has a model make them first."""

import logging
from collections.abc import Sequence
from pathlib import Path

from s2s_cli.decoding.runtime import Runtime
from s2s_cli.decoding.translator import Decoding, Translator
from s2s_cli.errors import UserError
from s2s_cli.evaluation.metrics import Scorer, Scores
from s2s_cli.lines import read_aligned
from s2s_cli.storage.atomic import write_atomically
from s2s_cli.storage.discovery import find_models
from s2s_cli.storage.run_folder import RunFolder

log = logging.getLogger(__name__)


def evaluate_file(hypothesis: Path, references: Sequence[Path], tokenize: str, encoding: str) -> Scores:
    hypotheses, *reference_lines = read_aligned([hypothesis, *references], encoding)
    return Scorer(reference_lines, tokenize).scores(hypotheses)


def evaluate_model(
    models: Sequence[Path] | None,
    files: Sequence[Path],
    decoding: Decoding,
    runtime: Runtime,
    *,
    tokenize: str | None,
    output: Path | None,
    encoding: str,
) -> Scores:
    """`files` are the source and its references; with none, the run's own test or validation set."""
    folders = find_models(models)
    if not files:
        files, encoding = _own_files(RunFolder(folders[0].resolve().parent)), "utf-8"
    sources, *references = read_aligned(files, encoding)
    if output and output.exists() and any(output.samefile(file) for file in files):
        raise UserError(f"--output {output} would overwrite the text being scored. Name another file.")
    translator = Translator.load(folders, runtime)
    scorer = Scorer(references, tokenize or translator.description.bleu_tokenizer)
    translations = translator.translate(sources, decoding)
    translator.report()
    if output:
        write_atomically(output, "".join(line + "\n" for line in translations))
    return scorer.scores(translations)


def _own_files(run: RunFolder) -> tuple[Path, Path]:
    for name, title in (("test", "test set"), ("valid", "validation set, since it has no test set")):
        files = run.held_out_files(name)
        if all(file.exists() for file in files):
            log.info(f"Scoring the run's {title}.")
            return files
    raise UserError("This model is not inside its run, which has the test set. Give --source and --reference.")
