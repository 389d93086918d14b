"""Reads a corpus in any format as normalised rows. Nothing is dropped here."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from s2s_cli.corpus.catalog import read_po
from s2s_cli.corpus.delimited import read_csv, read_tsv
from s2s_cli.corpus.json_lines import read_json_lines
from s2s_cli.corpus.memories import read_tmx, read_xliff
from s2s_cli.corpus.rows import FAULTS, Pair, Request, Row
from s2s_cli.corpus.workbook import read_xlsx
from s2s_cli.errors import UserError
from s2s_cli.files import File, members, only_member, suffix
from s2s_cli.lines import iterate_aligned
from s2s_cli.text.normalize import normalize, normalize_source

log = logging.getLogger(__name__)

# A file of any other name is read as tab-separated.
READERS: dict[str, Callable[[File, Request], Iterator[Row]]] = {
    ".csv": read_csv,
    **dict.fromkeys([".xlsx", ".xlsm"], read_xlsx),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], read_json_lines),
    ".tmx": read_tmx,
    **dict.fromkeys([".xlf", ".xliff", ".sdlxliff", ".mxliff", ".mqxliff"], read_xliff),
    ".po": read_po,
}
REMEDIES = {
    **dict.fromkeys([".tar", ".tgz", ".7z", ".rar"], "Unpack it first"),
    **dict.fromkeys([".xls", ".ods", ".numbers", ".parquet"], "Save it as .xlsx or .csv"),
    ".mo": "Give the .po file that it was made from",
    ".xml": "If it is TMX or XLIFF, end its name in .tmx or .xlf",
}


def read_corpus(paths: Sequence[Path], request: Request, number: int = 0) -> Iterator[Row]:
    """`paths` are one file of pairs, or a source and a target file. `number` marks the rows as this corpus's."""
    files: Sequence[File] = _unzipped(paths[0], request) if len(paths) == 1 and suffix(paths[0]) == ".zip" else paths
    if len(files) == 2:
        aligned = iterate_aligned(files, request.encoding, remedy=request.encoding_option)
        rows: Iterator[Row] = (Row(source, target, line) for line, (source, target) in enumerate(aligned, 1))
    elif (kind := suffix(files[0])) in REMEDIES:
        raise UserError(f"{files[0]}: s2s does not read {kind} files. {REMEDIES[kind]}.")
    else:
        rows = READERS.get(kind, read_tsv)(files[0], request)
    if not (first := next(rows, None)):
        raise UserError(f"{files[0]} has no pair in it.")
    for source, target, line, fault, _ in chain([first], rows):
        yield Row(normalize_source(source), normalize(target), line, fault, number)


def held_out_pairs(rows: Iterable[Row], name: str) -> list[Pair]:
    """Every pair of a validation or test corpus. Only entries that are no pairs are skipped."""
    rows = list(rows)
    if skipped := Counter(row.fault for row in rows if row.fault):
        log.info(f"Skipped in {name}: {', '.join(f'{count:,} {FAULTS[fault]}' for fault, count in skipped.items())}.")
    return [Pair(row.source, row.target) for row in rows if not row.fault]


def _unzipped(archive: Path, request: Request) -> Sequence[File]:
    """The member that is asked for, else two whose names end in the languages, as OPUS's do, else the only one."""
    files = members(archive)
    if request.member:
        if not (named := [file for file in files if request.member in (file.at, file.name)]):
            raise UserError(f"{archive} has no {request.member}, but {', '.join(file.at for file in files[:10])}.")
        return named[:1]
    files = [file for file in files if not file.name.startswith(".")]
    sources, targets = request.languages.find([suffix(file)[1:] for file in files])
    if len(sources) == len(targets) == 1 and sources != targets:
        return [files[sources[0]], files[targets[0]]]
    return [only_member(archive, files)]
