"""Text in, text out: the one way to translate, for the command line, evaluation and validation."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from s2s_cli.decoding.search import Engine, greedy
from s2s_cli.storage.model_folder import ModelFolder
from s2s_cli.text.normalize import normalize, normalize_source

MAX_SENTENCE_CHARACTERS = 100_000
LENGTH_ALLOWANCE = 10  # tokens that any translation may have beyond the model's length ratio


class Translator:
    def __init__(self, folder: ModelFolder, engine: Engine[Any]) -> None:
        self.description = folder.description
        self._tokenizers = folder.tokenizers
        self._engine = engine

    @classmethod
    def load(cls, path: Path, device: str = "cpu") -> "Translator":
        """Open a model folder. On the CPU this does not import torch."""
        folder = ModelFolder.open(path)
        if device == "cpu":
            from s2s_cli.decoding.onnx_engine import OnnxEngine

            return cls(folder, OnnxEngine(folder))
        from s2s_cli.decoding.torch_engine import TorchEngine, load_model
        from s2s_cli.models.hardware import find_device

        return cls(folder, TorchEngine(load_model(folder).to(find_device(device))))

    def translate(self, lines: Sequence[str]) -> list[str]:
        """One translation for each line, in order. A blank line gives an empty one."""
        sources = self._tokenizers.source.encode([normalize_source(line) for line in lines])
        translations = [""] * len(lines)

        def translate_batch(rows: list[int]) -> None:
            batch = [sources[row] for row in rows]
            limits = [round(self.description.length_ratio * len(source)) + LENGTH_ALLOWANCE for source in batch]
            for row, ids in zip(rows, greedy(self._engine, batch, limits), strict=True):
                translations[row] = normalize(self._tokenizers.target.decode(ids))

        batches = list(_batches(sources, self._engine.batch_tokens))
        if min(len(batches), self._engine.workers) > 1:
            with ThreadPoolExecutor(self._engine.workers) as pool:
                list(pool.map(translate_batch, batches))
        else:
            for rows in batches:
                translate_batch(rows)
        return translations


def _batches(sources: Sequence[Sequence[int]], batch_tokens: int) -> Iterator[list[int]]:
    """Rows of similar length. The longest come first, so that the workers finish together."""
    rows = sorted((row for row, source in enumerate(sources) if source), key=lambda row: -len(sources[row]))
    start = 0
    while start < len(rows):
        size = max(1, batch_tokens // len(sources[rows[start]]))
        yield rows[start : start + size]
        start += size
