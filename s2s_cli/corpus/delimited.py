"""Tables as text: tab-separated, and CSV."""

import copy
import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, tee

from s2s_cli.corpus.columns import SAMPLE_ROWS, Cells, Table, read_table, usual_width
from s2s_cli.corpus.rows import Request, Row
from s2s_cli.errors import UserError
from s2s_cli.files import File
from s2s_cli.lines import MAX_LINE_CHARACTERS, iterate_lines

DELIMITERS = "\t;|,"  # of equally good ones, the rarest in text comes first
QUOTED = re.compile(r'"(?:[^"]|"")*+"')
OPEN_CELL = re.compile(r'"(?:[^"]|"")*+')
MOST_LINES_IN_A_ROW = 50


def read_tsv(file: File, request: Request) -> Iterator[Row]:
    return _read(file, request, "\t")


def read_csv(file: File, request: Request) -> Iterator[Row]:
    return _read(file, request, DELIMITERS)


def _read(file: File, request: Request, delimiters: str) -> Iterator[Row]:
    lines = iterate_lines(file, request.encoding, remedy=request.encoding_option)
    sample = list(islice(lines, SAMPLE_ROWS))
    if sample and (hint := re.fullmatch(r"sep=([\t;|,])", sample[0])):  # Excel's
        delimiters, sample[0] = hint[1], ""
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    delimiter = max(delimiters, key=lambda delimiter: _regular_rows(sample, delimiter))
    lines = chain(sample, lines)
    rows = _tab_rows(lines, sample) if delimiter == "\t" else _csv_rows(file, lines, delimiter)
    return read_table(Table(str(file), rows, delimited=True), request)


def _regular_rows(lines: Sequence[str], delimiter: str) -> int:
    """How many rows a delimiter cuts into equally many cells."""
    cut = (line[: MAX_LINE_CHARACTERS // SAMPLE_ROWS].replace("\r", " ") for line in lines)
    quote = None if delimiter == "\t" else '"'
    rows = list(csv.reader(cut, delimiter=delimiter, quotechar=quote, skipinitialspace=True))
    width = usual_width(rows)
    return sum(len(cells) == width > 1 for cells in rows)


def _csv_rows(file: File, lines: Iterator[str], delimiter: str) -> Iterator[tuple[int, Cells]]:
    ended = (line.rstrip(" ").replace("\r", " ") + "\n" for line in lines)
    reader, line = csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=True), 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{file}, line {line}: a quoted cell does not end as it should ({error}). Put quotes around a cell that "
            'starts with one, and double those inside it: """Yes,"" he said."'
        ) from error


def _tab_rows(lines: Iterator[str], sample: Sequence[str]) -> Iterator[tuple[int, Cells]]:
    """Not the csv module, in which an unmatched quote swallows the rows after it.

    Quotes are text, unless a spreadsheet has plainly added them: around every cell, doubled quotes or a line break.
    """
    sampled = [line.split("\t") for line in sample]
    width = max(2, usual_width(sampled))
    every_cell = all(QUOTED.fullmatch(cell) for cells in sampled for cell in cells if cell.strip())
    (numbered,) = tee(enumerate(lines, 1), 1)
    for number, line in numbered:
        cells = line.split("\t")
        if '"' in line:
            if OPEN_CELL.fullmatch(cells[-1]) and (whole := _continued(line, copy.copy(numbered), width)):
                cells = whole.split("\t")
                for _ in range(whole.count("\n")):
                    next(numbered)
            cells = [
                cell[1:-1].replace('""', '"')
                if (every_cell or '""' in cell or "\n" in cell) and QUOTED.fullmatch(cell)
                else cell
                for cell in cells
            ]
        yield number, cells


def _continued(row: str, following: Iterator[tuple[int, str]], width: int) -> str | None:
    """The row with the lines that its quoted cells run on into, if that makes it exactly as wide as the table."""
    for _, line in islice(following, MOST_LINES_IN_A_ROW):
        row += "\n" + line
        cells = row.split("\t")
        if len(cells) > width:
            break
        closed = all(QUOTED.fullmatch(cell) for cell in cells if "\n" in cell) and not OPEN_CELL.fullmatch(cells[-1])
        if closed and len(cells) == width:
            return row
    return None
