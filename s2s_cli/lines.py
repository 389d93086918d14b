"""Bytes to lines of text: the one reader behind corpora, configs, references and standard input."""

import codecs
from collections.abc import Iterator, Sequence
from io import BufferedIOBase
from itertools import chain, islice, zip_longest
from typing import cast

import webencodings

from s2s_cli.errors import UserError
from s2s_cli.files import File, opened

MAX_LINE_CHARACTERS = 1_000_000
BLOCK_BYTES = 1 << 18

# Bad bytes become a lone surrogate, which no valid text holds, so that the error can name their line.
UNDECODABLE = "\udcff"
codecs.register_error("s2s-mark", lambda error: (UNDECODABLE, cast(UnicodeDecodeError, error).end))


def stream_lines(
    stream: BufferedIOBase,
    name: str,
    encoding: str = "utf-8",
    *,
    remedy: str = "--encoding",
    limit: int = MAX_LINE_CHARACTERS,
) -> Iterator[list[str]]:
    """Yield the lines that have arrived so far, without waiting for more.

    Only a line feed ends a line. A byte order mark overrides `encoding`.
    """
    lines_before, unfinished = 0, ""

    def check(lines: list[str]) -> None:
        for number, line in enumerate(lines, lines_before + 1):
            if UNDECODABLE in line or "\0" in line:
                raise UserError(
                    f"{name}, line {number}: this is not {encoding} text. Save it as UTF-8, "
                    f"or name its encoding (such as cp1252, gb18030 or utf-16-le) with {remedy}."
                )
            if len(line) > limit:
                raise UserError(
                    f"{name}, line {number}: longer than the limit of {limit:,} characters. "
                    "Put each sentence on a line of its own."
                )

    decoder = webencodings.IncrementalDecoder(_find_encoding(encoding, remedy), "s2s-mark")
    while True:
        block = stream.read1(BLOCK_BYTES)
        lines = (unfinished + decoder.decode(block, final=not block)).split("\n")
        check(lines)
        unfinished = lines.pop() if block or not lines[-1] else ""
        if lines:
            lines_before += len(lines)
            yield [line.removesuffix("\r") for line in lines]
        if not block:
            return


def iterate_lines(file: File, encoding: str = "utf-8", *, remedy: str = "--encoding") -> Iterator[str]:
    """The lines of a file, which may be compressed or zipped."""
    with opened(file) as stream:
        lines = chain.from_iterable(stream_lines(stream, str(file), encoding, remedy=remedy))
        first = list(islice(lines, 2))
        if len(first) == 1 and "\r" in first[0]:
            raise UserError(f"{file} ends its lines with carriage returns alone. Save it with LF or CRLF line ends.")
        yield from chain(first, lines)


def read_lines(file: File, encoding: str = "utf-8", *, remedy: str = "--encoding") -> list[str]:
    return list(iterate_lines(file, encoding, remedy=remedy))


def iterate_aligned(
    files: Sequence[File], encoding: str = "utf-8", *, remedy: str = "--encoding"
) -> Iterator[tuple[str, ...]]:
    """The lines of files that must match line for line. Surplus blank lines at the end are ignored."""
    rows = zip_longest(*(iterate_lines(file, encoding, remedy=remedy) for file in files))
    counts, surplus = [0] * len(files), False  # up to each file's last line of text
    for number, row in enumerate(rows, 1):
        counts = [number if line and not line.isspace() else count for line, count in zip(row, counts, strict=True)]
        if None in row:
            surplus = True
        else:
            yield row
    if surplus and len(set(counts)) > 1:
        raise UserError(
            "The files must have the same number of lines, but "
            f"{', '.join(f'{file} has {count}' for file, count in zip(files, counts, strict=True))}. "
            "Line N of each file must hold the same sentence."
        )


def read_aligned(files: Sequence[File], encoding: str = "utf-8") -> list[list[str]]:
    """Each file's lines."""
    rows = list(iterate_aligned(files, encoding))
    return [[row[place] for row in rows] for place in range(len(files))]


def _find_encoding(name: str, remedy: str) -> webencodings.Encoding:
    try:
        "a".encode(name)  # also refuses codecs that are no text encoding, such as base64
    except LookupError:
        raise UserError(f"Unknown encoding '{name}'. Give {remedy} a name such as utf-8, cp1252 or gb18030.") from None
    return webencodings.Encoding(name, codecs.lookup(name))
