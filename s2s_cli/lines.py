"""Bytes to lines of text: the one reader behind corpora, configs, references and standard input."""

import codecs
from collections.abc import Iterator, Sequence
from io import BufferedIOBase
from pathlib import Path
from typing import cast

import webencodings

from s2s_cli.errors import UserError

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


def read_lines(path: Path, encoding: str = "utf-8", *, remedy: str = "--encoding") -> list[str]:
    """All the lines of a file, which may be compressed with gzip, bzip2, xz or zstd."""
    from xopen import xopen

    try:
        with xopen(path, "rb", threads=0) as file:
            blocks = stream_lines(cast(BufferedIOBase, file), str(path), encoding, remedy=remedy)
            lines = [line for block in blocks for line in block]
    except UserError:
        raise
    except Exception as error:  # each decompressor has an error class of its own
        raise UserError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error
    if len(lines) == 1 and "\r" in lines[0]:
        raise UserError(f"{path} ends its lines with carriage returns alone. Save it with LF or CRLF line ends.")
    return lines


def read_aligned(paths: Sequence[Path], encoding: str = "utf-8", *, remedy: str = "--encoding") -> list[list[str]]:
    """The lines of files that must match line for line. Surplus blank lines at the end are ignored."""
    files = [read_lines(path, encoding, remedy=remedy) for path in paths]
    if len({len(lines) for lines in files}) > 1:
        for lines in files:
            while lines and not lines[-1].strip():
                lines.pop()
    if len({len(lines) for lines in files}) > 1:
        counts = ", ".join(f"{path} has {len(lines)}" for path, lines in zip(paths, files, strict=True))
        raise UserError(
            f"The files must have the same number of lines, but {counts}. "
            "Line N of each file must hold the same sentence."
        )
    return files


def _find_encoding(name: str, remedy: str) -> webencodings.Encoding:
    try:
        "a".encode(name)  # also refuses codecs that are no text encoding, such as base64
    except LookupError:
        raise UserError(f"Unknown encoding '{name}'. Give {remedy} a name such as utf-8, cp1252 or gb18030.") from None
    return webencodings.Encoding(name, codecs.lookup(name))
