"""A run's folder: who may write to it, what it was started with, and whether a command may continue it."""

import itertools
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from s2s_cli.errors import UserError
from s2s_cli.storage.atomic import PARTIAL, write_atomically
from s2s_cli.storage.discovery import MODEL_FOLDER, RECORD_FILE, WEIGHTS_FILE

log = logging.getLogger(__name__)

FORMAT = 3
# The settings that each format added, with the values that keep a run of an earlier one as it was.
ADDED_SETTINGS: dict[int, dict[str, Any]] = {
    2: {"data.drop_duplicates": False, "data.drop_uneven": False, "data.protect": False},
    3: {"training.softmax_share": 1.0},
}
LOCK_FILE = ".s2s-lock"


@dataclass
class Record:
    """The content of s2s-run.json."""

    given: dict[str, Any]  # the settings that the user wrote, by dotted key
    settings: dict[str, Any]  # every setting as resolved
    fingerprints: dict[str, str]
    tokenizers: list[dict[str, str]]
    demo: bool
    finished_at: float | None = None
    progress: dict[str, Any] | None = None  # at the finish
    format: int = FORMAT


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.model = path / MODEL_FOLDER
        self.checkpoints = path / "checkpoints"
        self.config = path / "config.yaml"
        self.log = path / "log.jsonl"
        self.initial_weights = self.checkpoints / "initial.safetensors"  # a copy of those that it fine-tunes
        self.cache = path / "cache"
        self.dropped = path / "data" / "dropped.jsonl"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only training in this folder. A folder that holds anything but a run is refused."""
        from filelock import FileLock, Timeout

        try:
            self.path.mkdir(parents=True, exist_ok=True)
            if self._contents() and not (self.path / RECORD_FILE).exists():
                raise UserError(f"{self.path} holds files that are not a run. Choose another --output.")
            held = FileLock(self.path / LOCK_FILE).acquire(blocking=False)
        except Timeout:
            raise UserError(f"Another training is using {self.path}. Wait, or choose another --output.") from None
        except OSError as error:
            raise UserError(f"Cannot write to {self.path}: {error.strerror}. Choose another --output.") from error
        with held:
            for folder in (self.path, self.model, self.checkpoints, self.cache, self.dropped.parent):
                for leftover in folder.glob(PARTIAL):
                    leftover.unlink(missing_ok=True)
            yield

    def record(self) -> Record | None:
        """What the folder's run was started with, or None if no training has been saved here."""
        if not self.checkpoint_files() and not (self.model / WEIGHTS_FILE).exists():
            return None
        file = self.path / RECORD_FILE
        try:
            fields = json.loads(file.read_bytes())
            if fields["format"] > FORMAT:
                raise UserError(f"{file} has format {fields['format']}, from a newer s2s. Upgrade s2s.")
            for later in range(fields["format"] + 1, FORMAT + 1):
                fields["settings"] |= ADDED_SETTINGS[later]
            return Record(**fields | {"format": FORMAT})
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise UserError(f"Cannot use {file}: {error}. Restore it, or pass --restart.") from error

    def save_record(self, record: Record) -> None:
        write_atomically(self.path / RECORD_FILE, json.dumps(asdict(record), indent=2) + "\n")

    def checkpoint_file(self, step: int) -> Path:
        return self.checkpoints / f"step-{step:09}.safetensors"

    def checkpoint_files(self) -> list[Path]:
        """The newest first."""
        return sorted(self.checkpoints.glob("step-*.safetensors"), reverse=True)

    def clear(self) -> None:
        """Make room for a new run by moving what is here to a folder beside this one. The lock stays."""
        contents = self._contents()
        if not contents:
            return
        folder = self.path.resolve()
        names = (folder.with_name(f"{folder.name}.old{number}") for number in itertools.count(1))
        aside = next(name for name in names if not name.exists())
        aside.mkdir()
        # The record goes last: a move that is cut short leaves a folder that is still known as a run.
        for entry in sorted(contents, key=lambda entry: entry.name == RECORD_FILE):
            entry.rename(aside / entry.name)
        log.info(f"Moved the old run to {aside}")

    def held_out_files(self, name: str) -> tuple[Path, Path]:
        """The run's own copy of its `valid` or `test` set: the source file and the reference file."""
        return self.path / "data" / f"{name}.source.txt", self.path / "data" / f"{name}.target.txt"

    def save_held_out(self, sets: Mapping[str, Sequence[Sequence[str]]]) -> None:
        for name, pairs in sets.items():
            for side, file in enumerate(self.held_out_files(name)):
                if pairs:
                    write_atomically(file, "".join(pair[side] + "\n" for pair in pairs))
                else:
                    file.unlink(missing_ok=True)

    def _contents(self) -> list[Path]:
        return [entry for entry in self.path.iterdir() if not entry.name.startswith(".")]
