"""Reads sentence pairs from line-aligned files and from tab-separated tables."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from s2s_cli.config.schema import CorpusConfig, DataConfig
from s2s_cli.corpus.download import local_path
from s2s_cli.errors import UserError
from s2s_cli.lines import read_aligned, read_lines
from s2s_cli.text.normalize import normalize, normalize_source

ENCODING_OPTION = "data.encoding"
QUOTED = re.compile(r'"(?:[^"]|"")*+"')


class Pair(NamedTuple):
    source: str
    target: str


def read_pairs(corpora: Sequence[CorpusConfig], data: DataConfig) -> list[Pair]:
    """Every pair of the corpora, normalised and in order. Nothing is dropped here."""
    pairs: list[Pair] = []
    for corpus in corpora:
        paths = [local_path(data.locate(name), sha256) for name, sha256 in corpus.files()]
        if corpus.path is None:
            sources, targets = read_aligned(paths, data.encoding, remedy=ENCODING_OPTION)
        else:
            sources, targets = _read_table(paths[0], corpus.columns, data)
        pairs += map(Pair, map(normalize_source, sources), map(normalize, targets))
    return pairs


def _read_table(path: Path, columns: Sequence[str] | None, data: DataConfig) -> tuple[list[str], list[str]]:
    # Not the csv module, in which an unmatched quote swallows the rows after it.
    lines = read_lines(path, data.encoding, remedy=ENCODING_OPTION)
    rows = {number: line.rstrip().split("\t") for number, line in enumerate(lines, 1) if line.strip()}
    if all(len(row) < 2 for row in rows.values()):
        raise UserError(
            f"{path} has no line with a tab between two texts. Give a table of source<TAB>target lines, "
            "or two line-aligned files as {source: FILE, target: FILE}."
        )
    _undo_spreadsheet_quotes(rows.values())
    first = next(number for number, row in rows.items() if len(row) > 1)
    if header := _header_columns(rows[first], data):
        del rows[first]
    elif columns is None:
        _refuse_stray_tabs(path, rows)
    names = columns or header or ["source", "target"]

    def column(name: str) -> list[str]:
        index = names.index(name)
        return [row[index] if index < len(row) else "" for row in rows.values()]

    return column("source"), column("target")


def _undo_spreadsheet_quotes(rows: Collection[list[str]]) -> None:
    """Quotes are text, unless a spreadsheet has plainly added them: around every cell, or around doubled ones."""
    every_cell = all(QUOTED.fullmatch(cell) for row in rows for cell in row if cell)
    for row in rows:
        for index, cell in enumerate(row):
            if (every_cell or '""' in cell) and QUOTED.fullmatch(cell):
                row[index] = cell[1:-1].replace('""', '"')


def _header_columns(row: Sequence[str], data: DataConfig) -> list[str] | None:
    """What each column holds, if the row names both sides, by language code or as source and target."""
    sides = {data.source_lang.lower(): "source", data.target_lang.lower(): "target"}
    names = [sides.get(cell, cell) for cell in (normalize(cell).lower() for cell in row)]
    return names if "source" in names and "target" in names else None


def _refuse_stray_tabs(path: Path, rows: dict[int, list[str]]) -> None:
    """A row wider than the rest may have a tab inside its source, which would shift its target."""
    [(width, _)] = Counter(len(row) for row in rows.values() if len(row) > 1).most_common(1)
    for number, row in rows.items():
        if len(row) > width:
            raise UserError(
                f"{path}, line {number}: {len(row)} columns where most lines have {width}. Remove the extra "
                "tab, or write {path: FILE, columns: [source, target]} to ignore all later columns."
            )
