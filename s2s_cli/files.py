"""Opens users' files, which may be compressed or zipped, and refuses those that unpack out of all proportion."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

from s2s_cli.errors import UserError

File = Path | zipfile.Path

MAX_EXPANSION = 200  # text packs 3 to 30 times
ALWAYS_UNPACKED = 16 << 20  # bytes
COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
# What archivers and publishers put beside a corpus. OPUS adds sentence ids as .ids or .xml.
PACKAGING = re.compile(r"(^|/)([._]|readme|licen[cs]e|copying)|\.(ids|xml|md)$|/$", re.IGNORECASE)


def suffix(file: File) -> str:
    """The suffix that names a file's format or language: `.tmx` for memory.TMX.gz."""
    name = Path(file.name.lower())
    return (name.with_suffix("") if name.suffix in COMPRESSED else name).suffix


@contextmanager
def opened(file: File) -> Iterator[io.BufferedIOBase]:
    """A file's bytes, unpacked. Whatever goes wrong in reading them is reported under the file's name."""
    from xopen import xopen

    if isinstance(file, Path) and suffix(file) == ".zip":
        file = only_member(file, members(file))
    with _blamed_on(file), file.open("rb") as packed:
        if isinstance(file, zipfile.Path):  # it was measured with its archive
            yield cast(io.BufferedIOBase, packed)
            return
        with xopen(packed, "rb", threads=0) as unpacked:
            yield io.BufferedReader(_Measured(file, packed, unpacked))


def members(archive: Path) -> list[zipfile.Path]:
    with _blamed_on(archive):
        contents = checked_zip(archive, archive)
    return [zipfile.Path(contents, name) for name in contents.namelist()]


def only_member(archive: Path, files: list[zipfile.Path]) -> zipfile.Path:
    data = [file for file in files if not PACKAGING.search(file.at)]
    if len(data) != 1:
        raise UserError(
            f"{archive} holds {len(data)} files of text ({', '.join(file.at for file in data[:10])}). Unpack it, "
            "or name the one with the pairs: --member NAME, or in a config {path: corpus.zip, member: NAME}."
        )
    return data[0]


def checked_zip(name: File, content: Path | IO[bytes]) -> zipfile.ZipFile:
    """`zipfile` gives no more of a member than the size that the archive declares."""
    archive = zipfile.ZipFile(content)
    size = content.stat().st_size if isinstance(content, Path) else content.seek(0, io.SEEK_END)
    _check_expansion(name, size, sum(member.file_size for member in archive.infolist()))
    return archive


class _Measured(io.RawIOBase):
    def __init__(self, file: File, packed: IO[bytes], unpacked: IO[bytes]) -> None:
        self._file, self._packed, self._unpacked, self._count = file, packed, unpacked, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._unpacked.read(min(len(buffer), ALWAYS_UNPACKED))
        self._count += len(block)
        if self._packed.seekable():  # a pipe does not tell how much of it has been read
            _check_expansion(self._file, self._packed.tell(), self._count)
        buffer[: len(block)] = block
        return len(block)


def _check_expansion(file: File, packed: int, unpacked: int) -> None:
    if unpacked > max(ALWAYS_UNPACKED, MAX_EXPANSION * packed):
        raise UserError(
            f"{file} unpacks to over {MAX_EXPANSION} times its size, which is the limit. If you trust it, unpack it."
        )


@contextmanager
def _blamed_on(file: File) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # each decompressor and parser has error classes of its own
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise UserError(f"Cannot read {file}: {cause}.") from error
