"""What the readers of all formats are asked, and what they give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from s2s_cli.corpus.languages import Languages
from s2s_cli.errors import UserError


class Pair(NamedTuple):
    source: str
    target: str


class Row(NamedTuple):
    """A pair, and where it stands."""

    source: str
    target: str
    line: int
    fault: str = ""  # why it is left out; a key of FAULTS
    corpus: int = 0  # its place in the config's list


FAULTS = {
    "above_header": "above a table's header",
    "untranslated": "not translated",
    "fuzzy": "marked as unfinished",
    "entity": "with an XML entity",
    "empty": "with an empty side",
    "duplicate": "repeating an earlier pair",
    "uneven": "with sides of absurdly different lengths",
    "too_long": "longer than data.max_length",
}


@dataclass(frozen=True)
class Request:
    languages: Languages
    columns: Sequence[str] | Mapping[str, str] | None = None
    member: str | None = None
    encoding: str = "utf-8"
    # How the user gives these settings, for messages.
    columns_option: str = "columns: [{}]"
    encoding_option: str = "data.encoding"
    assume_order: bool = True  # that a table without a header has the source, then the target

    @classmethod
    def of_options(cls, source: str, target: str, columns: str | None, member: str | None, encoding: str) -> Request:
        """From a command line, where `columns` is a list with commas: target,source or source=NAME,target=NAME."""
        parts = [part.strip() for part in columns.split(",")] if columns else None
        named = {
            side.strip(): name.strip() for side, equals, name in (part.partition("=") for part in parts or []) if equals
        }
        if named and set(named) != {"source", "target"}:
            raise UserError("Name both columns, as in --columns source=question,target=answer.")
        return cls(Languages(source, target), named or parts, member, encoding, "--columns {}", "--encoding", False)


def shown_pair(source: str, target: str) -> str:
    return "  →  ".join(side if len(side) <= 100 else side[:99] + "…" for side in (source, target))
