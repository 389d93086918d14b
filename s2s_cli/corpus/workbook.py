"""Excel workbooks, through openpyxl."""

import datetime
import io
import logging
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any

from s2s_cli.corpus.columns import HEADER_ROWS, Cells, Table, find_header, read_table
from s2s_cli.corpus.rows import Request, Row
from s2s_cli.errors import UserError
from s2s_cli.files import File, checked_zip, opened

log = logging.getLogger(__name__)

MAX_ROWS = 1_048_576  # Excel's own
MAX_COLUMNS = 256


def read_xlsx(file: File, request: Request) -> Iterator[Row]:
    """The sheet that is asked for, else all whose header names both sides, else the only one with text."""
    import openpyxl

    with opened(file) as stream, warnings.catch_warnings(action="ignore"):  # of styles and charts that it drops
        content = io.BytesIO(stream.read())
        checked_zip(file, content)
        book = openpyxl.load_workbook(content, read_only=True, data_only=True, keep_links=False)
        sheets = {sheet.title: rows for sheet in book.worksheets if (rows := list(_rows(sheet)))}
    headed = [name for name, rows in sheets.items() if find_header([row for _, row in rows[:HEADER_ROWS]], request)]
    chosen = [request.member] if request.member else headed or list(sheets)
    if not set(chosen) <= set(sheets) or not (headed or len(chosen) == 1):
        raise UserError(
            f"{file} has text in these sheets: {', '.join(sheets) or 'none'}. Give the one with the pairs a header "
            f"that names {request.languages}, or name it: --member NAME, or in a config member: NAME."
        )
    if len(sheets) > len(chosen):
        log.info(f"Of the sheets of {file}, reading only {', '.join(chosen)}.")
    for name in chosen:
        yield from read_table(Table(f"{file}, sheet {name}", iter(sheets[name])), request)


def _rows(sheet: Any) -> Iterator[tuple[int, Cells]]:
    sheet.reset_dimensions()  # some programs write wrong ones, which would hide rows
    for number, values in enumerate(islice(sheet.iter_rows(values_only=True), MAX_ROWS), 1):
        cells = [_as_typed(value) for value in values[:MAX_COLUMNS]]
        if any(cells):
            yield number, cells


def _as_typed(value: object) -> str:
    from openpyxl.utils.escape import unescape

    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return "" if value is None else unescape(str(value))  # Excel writes a carriage return as _x000D_
