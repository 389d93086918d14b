"""Keeps a run's prepared data, so that resuming and other processes map it into memory and read no text."""

import hashlib
import json
import os
from collections.abc import Iterator
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from s2s_cli.config.schema import DataConfig
from s2s_cli.corpus.download import corpus_paths
from s2s_cli.storage.atomic import replacing, write_atomically
from s2s_cli.storage.model_folder import describe_tokenizers
from s2s_cli.text.tokenizer import Tokenizers
from s2s_cli.training.batches import Corpus, Sequences
from s2s_cli.training.preparation import Facts, Prepared

INDEX_FILE = "index.json"
SETS = ("train", "valid")
ARRAYS = ("source-ids", "source-lengths", "target-ids", "target-lengths", "weights")


def data_key(data: DataConfig) -> str:
    """Changes with the files' bytes, with how they are read, and with the release that reads them."""
    digest = hashlib.sha256(f"{version('s2s-cli')} {data.model_dump_json(exclude={'root'})}".encode())
    for corpus in (*data.train, *data.valid, *data.test):
        for path in corpus_paths(corpus, data):
            if path.is_file() and os.access(path, os.R_OK):
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
            else:  # a pipe can be read only once, and what is missing is for the reader to report
                digest.update(os.urandom(16))
    return digest.hexdigest()


def save_prepared(folder: Path, key: str, data: Prepared) -> None:
    (folder / INDEX_FILE).unlink(missing_ok=True)
    for name, corpus in zip(SETS, (data.train, data.valid), strict=True):
        arrays = corpus.sources.ids, corpus.sources.lengths, corpus.targets.ids, corpus.targets.lengths, corpus.weights
        for path, array in zip(_files(folder, name), arrays, strict=True):
            with replacing(path) as file:
                np.save(file, array)
    index = {"key": [key, describe_tokenizers(data.tokenizers)], "facts": asdict(data.facts)}
    write_atomically(folder / INDEX_FILE, json.dumps(index))


def load_prepared(folder: Path, key: str, tokenizers: Tokenizers) -> Prepared | None:
    """None if the cache is of other data, missing or damaged."""

    def corpus(name: str) -> Corpus:
        arrays: list[NDArray[Any]] = [np.asarray(np.load(path, mmap_mode="r")) for path in _files(folder, name)]
        return Corpus(Sequences(*arrays[:2]), Sequences(*arrays[2:4]), arrays[4])

    try:
        index = json.loads((folder / INDEX_FILE).read_bytes())
        if index["key"] == [key, describe_tokenizers(tokenizers)]:
            return Prepared(tokenizers, corpus("train"), corpus("valid"), Facts(**index["facts"]))
    except OSError, EOFError, ValueError, TypeError, KeyError:
        pass
    return None


def _files(folder: Path, name: str) -> Iterator[Path]:
    return (folder / f"{name}-{array}.npy" for array in ARRAYS)
