"""Has models translate a test set."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from s2s_cli.decoding.runtime import Runtime
from s2s_cli.decoding.translator import Decoding, Translator
from s2s_cli.errors import UserError
from s2s_cli.evaluation.references import TestSet
from s2s_cli.storage.atomic import write_atomically
from s2s_cli.storage.discovery import MODEL_FOLDER
from s2s_cli.storage.model_folder import ModelFolder


class System(NamedTuple):
    name: str
    translations: list[str]
    is_ensemble: bool = False


def translate_test_set(
    models: Sequence[Path], test: TestSet, decoding: Decoding, runtime: Runtime, output: Path | None
) -> list[System]:
    """Each model's translations; and last, if they share a vocabulary, those of their ensemble."""
    systems = [(str(model.parent if model.name == MODEL_FOLDER else model), [model]) for model in models]
    first, *others = (ModelFolder.open(model).description.tokenizers for model in models)
    if others and (output or all(other == first for other in others)):
        systems.append(("ensemble", list(models)))
    if output and output.exists() and any(output.samefile(file) for file in test.files):
        raise UserError(f"--output {output} would overwrite the text being scored. Name another file.")

    results = []
    translators = [Translator.load(members, **runtime) for _, members in systems]
    for (name, members), translator in zip(systems, translators, strict=True):
        results.append(System(name, translator.texts(test.sources, decoding), len(members) > 1))
        translator.report()
    if output:
        write_atomically(output, "".join(line + "\n" for line in results[-1].translations))
    return results
