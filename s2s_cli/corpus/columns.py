"""Finds the source and the target among a table's columns."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

from s2s_cli.corpus.rows import Request, Row
from s2s_cli.errors import UserError
from s2s_cli.text.normalize import normalize

SAMPLE_ROWS = 1000  # from which a table's layout is judged
HEADER_ROWS = 10  # among which a header is looked for, below titles and notes

Cells = list[str]
Places = tuple[int, int]  # of the source and the target


class Table(NamedTuple):
    name: str
    rows: Iterator[tuple[int, Cells]]  # each with its line number
    delimited: bool = False  # so that a stray delimiter can shift the cells of a row
    headed: bool = False  # the first row is known to be a header


def read_table(table: Table, request: Request) -> Iterator[Row]:
    rows = ((line, cells) for line, cells in table.rows if any(map(str.strip, cells)))
    sample = list(islice(rows, SAMPLE_ROWS))
    wide = [cells for _, cells in sample if len(cells) > 1]
    if not wide:
        raise UserError(
            f"{table.name} has no line with two texts side by side. Give a table, with tabs between its columns "
            "unless its name ends in .csv, or two line-aligned files."
        )
    header, places = find_header(wide[: 1 if table.headed else HEADER_ROWS], request) or (None, None)
    if given := _given_places(request):
        header, places = wide[0] if table.headed else header, given
    places = places or _assumed_places(table, wide, request)
    width = max(usual_width(wide), len(header or []))
    below_header = header is None
    for line, cells in chain(sample, rows):
        if cells == header:  # joined files repeat it
            below_header = True
            continue
        if table.delimited and below_header and not given and any(map(str.strip, cells[width:])):
            raise UserError(
                f"{table.name}, line {line}: {len(cells)} columns where most lines have {width}. Remove or quote the "
                f"extra delimiter, or give {request.columns_option.format('source,target')} to ignore later columns."
            )
        source, target = (cells[place] if place < len(cells) else "" for place in places)
        yield Row(source, target, line, "" if below_header else "above_header")


def usual_width(rows: Sequence[Cells]) -> int:
    return max(Counter(len(cells) for cells in rows if len(cells) > 1).most_common(1), default=(0, 0))[0]


def find_header(rows: Sequence[Cells], request: Request) -> tuple[Cells, Places] | None:
    """The first row that names both sides."""
    for cells in rows:
        if isinstance(request.columns, Mapping):
            names = [normalize(cell).casefold() for cell in cells]
            wanted = (normalize(request.columns[side]).casefold() for side in ("source", "target"))
            source, target = ([place for place, name in enumerate(names) if name == each] for each in wanted)
        else:
            source, target = request.languages.find(cells)
        if len(source) == len(target) == 1 and source != target:
            return cells, (source[0], target[0])
    return None


def _given_places(request: Request) -> Places | None:
    """A list of columns stands in for a header."""
    if request.columns is None or isinstance(request.columns, Mapping):
        return None
    if found := find_header([list(request.columns)], request):
        return found[1]
    example = request.columns_option.format("target,source")
    raise UserError(f"The columns must name source once and target once, or {request.languages}, as in {example}.")


def _assumed_places(table: Table, rows: Sequence[Cells], request: Request) -> Places:
    """Source, then target, unless something speaks against that."""
    first, (source, target) = rows[0], request.languages.find(rows[0])
    if isinstance(request.columns, Mapping):
        cause = f"has no header with {' and '.join(request.columns.values())}"
    elif table.headed or bool(source) != bool(target) or len(source) + len(target) > 2:
        cause = f"has a header that does not name {request.languages} once each"
    elif any(map(str.strip, first[2:])) and any(_is_numbering(rows, place) for place in (0, 1)):
        cause = "has numbers or nothing in one of its first two columns"
    elif not request.assume_order:
        cause = f"has no header that names {request.languages}"
    else:
        return 0, 1
    shown = "".join(f"\n  column {number}: {normalize(cell)[:80]}" for number, cell in enumerate(first[:10], 1))
    examples = [request.columns_option.format(each) for each in ("source,target", "target,source")]
    raise UserError(
        f"{table.name} {cause}. Its first row is:{shown}\nSay what the columns hold, as in {' or '.join(examples)}; "
        "any other word skips a column."
    )


def _is_numbering(rows: Sequence[Cells], place: int) -> bool:
    return sum(not any(map(str.isalpha, cells[place])) for cells in rows) > 0.9 * (len(rows) - 1)
