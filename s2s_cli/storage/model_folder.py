"""The folder that users share: a description, the tokenizers, the weights and the graphs.

Only the weights change during training, so replacing that one file updates a model atomically.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from s2s_cli.errors import UserError
from s2s_cli.storage.atomic import write_atomically
from s2s_cli.storage.discovery import DESCRIPTION_FILE, WEIGHTS_FILE
from s2s_cli.text.tokenizer import Tokenizers, load_tokenizer

FORMAT = 3
# A release that needs other graphs raises this number, finds none, and exports its own from the weights.
GRAPH_FILES = {
    precision: (f"encoder.{precision}.v3.onnx", f"decoder.{precision}.v3.onnx") for precision in ("int8", "fp32")
}

Weights = Mapping[str, NDArray[np.float32]]
TokenizerFiles = list[dict[str, str]]  # the file, type and sha256 of each tokenizer, the source's first


@dataclass(frozen=True)
class Description:
    """The content of model.json."""

    source_lang: str
    target_lang: str
    bleu_tokenizer: str
    length_ratio: float  # the most target tokens to expect for each source token
    max_length: int  # the most source tokens that training saw
    model: dict[str, Any]  # a resolved ModelConfig, kept plain so that translating need not import pydantic
    tokenizers: TokenizerFiles
    lone_marks: str = ""  # the punctuation that the training sources set off by spaces; absent in format 1
    copying_exceptions: list[str] | None = None  # None, as before format 3, protects nothing
    format: int = FORMAT


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    description: Description
    tokenizers: Tokenizers

    @classmethod
    def open(cls, path: Path) -> ModelFolder:
        file = path / DESCRIPTION_FILE
        try:
            fields = json.loads(own_file(path, DESCRIPTION_FILE).read_bytes())
            if fields["format"] > FORMAT:
                raise UserError(f"{file} has format {fields['format']}, from a newer s2s. Upgrade s2s.")
            description = Description(**fields | {"format": FORMAT})
            return cls(path, description, load_tokenizers(path, description.tokenizers))
        except (OSError, ValueError, TypeError, LookupError, RuntimeError) as error:
            raise damaged(file, error) from error

    def save_description(self) -> None:
        save_tokenizers(self.path, self.tokenizers)
        write_atomically(self.path / DESCRIPTION_FILE, json.dumps(asdict(self.description), indent=2) + "\n")

    @property
    def identity(self) -> str:
        """Marks the weights and the graphs, so that those of a different model are refused."""
        owner = json.dumps([self.description.model, self.description.tokenizers], sort_keys=True)
        return hashlib.sha256(owner.encode()).hexdigest()

    def save_graphs(self, graphs: Mapping[str, bytes]) -> None:
        for name, graph in graphs.items():
            write_atomically(self.path / name, graph)

    def has_weights(self) -> bool:
        return (self.path / WEIGHTS_FILE).exists()

    def has_graphs(self) -> bool:
        return all((self.path / name).exists() for names in GRAPH_FILES.values() for name in names)

    def save_weights(self, weights: Weights) -> None:
        content = safetensors.numpy.save(dict(weights), {"identity": self.identity})
        write_atomically(self.path / WEIGHTS_FILE, content)

    def load_weights(self) -> Weights:
        file = own_file(self.path, WEIGHTS_FILE)
        try:
            with safetensors.safe_open(file, "numpy") as tensors:
                if (tensors.metadata() or {}).get("identity") != self.identity:
                    raise damaged(file, "it belongs to another model")
                return {name: tensors.get_tensor(name) for name in tensors.keys()}  # noqa: SIM118
        except (OSError, safetensors.SafetensorError) as error:
            raise damaged(file, error) from error


def describe_tokenizers(tokenizers: Tokenizers) -> TokenizerFiles:
    return [
        {"file": name, "type": tokenizer.kind, "sha256": hashlib.sha256(tokenizer.serialize()).hexdigest()}
        for name, tokenizer in tokenizers.files().items()
    ]


def save_tokenizers(folder: Path, tokenizers: Tokenizers) -> None:
    for name, tokenizer in tokenizers.files().items():
        write_atomically(folder / name, tokenizer.serialize())


def load_tokenizers(folder: Path, files: TokenizerFiles) -> Tokenizers:
    loaded = []
    for entry in files:
        file = own_file(folder, entry["file"])
        try:
            content = file.read_bytes()
        except OSError as error:
            raise damaged(file, error.strerror) from error
        if hashlib.sha256(content).hexdigest() != entry["sha256"]:
            raise damaged(file, "it is not the tokenizer that this model was trained with")
        loaded.append(load_tokenizer(entry["type"], content))
    return Tokenizers(loaded[0], loaded[-1])


def own_file(folder: Path, name: str) -> Path:
    """A folder from a stranger must not lead, by a name or a link, to any file outside it."""
    file = folder / name
    if not file.resolve().is_relative_to(folder.resolve()) or (file.exists() and not file.is_file()):
        raise UserError(f"{file} is no plain file inside {folder}. If it is a link of yours, copy the file itself.")
    return file


def damaged(file: Path, cause: object) -> UserError:
    return UserError(f"Cannot use {file}: {cause}. Restore the file from the original folder.")
