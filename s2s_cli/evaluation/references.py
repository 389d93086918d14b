"""The sentences that `s2s eval` scores against."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from s2s_cli.corpus.rows import Request
from s2s_cli.errors import UserError
from s2s_cli.lines import read_aligned
from s2s_cli.storage.run_folder import RunFolder

log = logging.getLogger(__name__)


class TestSet(NamedTuple):
    sources: Sequence[str]
    references: Sequence[Sequence[str]]  # the lines of each reference translation
    files: Sequence[Path] = ()

    @classmethod
    def of_lines(cls, files: Sequence[Path], encoding: str = "utf-8") -> TestSet:
        """From a source file and its reference files."""
        sources, *references = read_aligned(files, encoding)
        return cls(sources, references, files)

    @classmethod
    def of_pairs(cls, file: Path, request: Request) -> TestSet:
        """From one file in any format that training reads."""
        from s2s_cli.corpus.reading import held_out_pairs, read_corpus

        pairs = held_out_pairs(read_corpus([file], request), str(file))
        return cls([pair.source for pair in pairs], [[pair.target for pair in pairs]], [file])

    @classmethod
    def of_run(cls, model: Path) -> TestSet:
        run = RunFolder(model.resolve().parent)
        for name, title in (("test", "test set"), ("valid", "validation set, since it has no test set")):
            files = run.held_out_files(name)
            if all(file.exists() for file in files):
                log.info(f"Scoring the run's {title}.")
                return cls.of_lines(files)
        raise UserError(
            "This model is not inside its run, which has the test set. Give --source and --reference, or --test."
        )
