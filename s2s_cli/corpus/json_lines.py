"""JSON Lines: flat objects, or Hugging Face's {"translation": {"de": ..., "en": ...}}."""

import json
from collections.abc import Iterator
from itertools import chain, islice

from s2s_cli.corpus.columns import SAMPLE_ROWS, Table, read_table
from s2s_cli.corpus.rows import Request, Row
from s2s_cli.errors import UserError
from s2s_cli.files import File
from s2s_cli.lines import iterate_lines

DECODER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)  # numbers stay as typed


def read_json_lines(file: File, request: Request) -> Iterator[Row]:
    """The keys are a table's header."""
    lines = enumerate(iterate_lines(file, request.encoding, remedy=request.encoding_option), 1)
    records = ((number, _texts(line, f"{file}, line {number}")) for number, line in lines if line.strip())
    sample = list(islice(records, SAMPLE_ROWS))
    keys = list({key: None for _, record in sample for key in record})[:SAMPLE_ROWS]
    rows = ((number, [record.get(key, "") for key in keys]) for number, record in chain(sample, records))
    return read_table(Table(str(file), chain([(0, keys)], rows), headed=True), request)


def _texts(line: str, place: str) -> dict[str, str]:
    try:
        record = DECODER.decode(line)
        if not isinstance(record, dict):
            raise ValueError("this is no object")
        if isinstance(record.get("translation"), dict):
            record = record["translation"]
        texts = {key: value for key, value in record.items() if isinstance(value, str)}
        "".join(texts.values()).encode()  # an escape may hold half a surrogate pair
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", error)
        raise UserError(
            f'{place}: {cause}. Each line must be one JSON object, as in {{"de": "Ja", "en": "Yes"}}.'
        ) from error
    return texts
