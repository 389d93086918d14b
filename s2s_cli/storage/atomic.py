"""Writes that a crash or a full disk cannot leave half done."""

import os
from pathlib import Path

from s2s_cli.errors import UserError


def write_atomically(path: Path, content: bytes | str) -> None:
    """Readers see the old file or the new one, whole."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. What was saved before is intact.") from error
