"""The engine for CPUs: ONNX Runtime, which starts ten times as fast as torch is imported."""

import logging
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from s2s_cli.allocator import keep_freed_memory
from s2s_cli.decoding.engine import Floats, Ids
from s2s_cli.errors import UserError
from s2s_cli.storage.model_folder import GRAPH_FILES, ModelFolder, Weights, own_file

log = logging.getLogger(__name__)

Tensors = dict[str, NDArray[Any]]  # by their names as inputs of the decoder graph
WEIGHT_PREFIX = "model."  # before a weight's name in a graph


def placeholder(weight_name: str) -> str:
    """What a graph holds in place of a weight's values."""
    return f"{weight_name}.supplied"


class OnnxEngine:
    batch_tokens = 1536

    def __init__(self, folder: ModelFolder, precision: str, workers: int, weights: Weights | None = None) -> None:
        """`weights` stand in for those that the folder has saved."""
        self.workers = workers  # one single-threaded batch on each core is much faster than all cores on one batch
        self._weights = weights or folder.load_weights()  # sessions use this memory without owning it
        self._encoder, self._decoder = (
            _session(folder, name, graph, self._weights) for name, graph in _read_graphs(folder, precision).items()
        )
        self._state_names = [output.name for output in self._encoder.get_outputs()]
        self._cache_names = [output.name.removeprefix("next_") for output in self._decoder.get_outputs()[2:]]
        self._memory_names = [name for name in self._state_names if name not in self._cache_names]

    def start(self, source: Ids) -> Tensors:
        return dict(zip(self._state_names, self._encoder.run(None, {"source": source}), strict=True))

    def step(self, tokens: Ids, state: Tensors, normalize: bool = True) -> tuple[Floats, Tensors]:
        logits, log_p, *cache = self._decoder.run(None, {"tokens": tokens, "normalize": np.array(normalize), **state})
        return log_p if normalize else logits, state | dict(zip(self._cache_names, cache, strict=True))

    def select(self, state: Tensors, hypotheses: Ids, sentences: Ids | None) -> Tensors:
        memory = state if sentences is None else _rows(state, self._memory_names, sentences)
        return memory | _rows(state, self._cache_names, hypotheses)


def _rows(state: Tensors, names: list[str], rows: Ids) -> Tensors:
    """If most rows keep their places, only the others are copied."""
    moved = (rows != np.arange(len(rows))).nonzero()[0]
    if not names or len(rows) > len(state[names[0]]) or 2 * len(moved) > len(rows):
        return {name: state[name].take(rows, 0) for name in names}
    origins = rows[moved]
    for name in names:
        state[name][moved] = state[name][origins]
    return {name: state[name][: len(rows)] for name in names}


def _read_graphs(folder: ModelFolder, precision: str) -> dict[str, bytes]:
    if folder.has_graphs():
        return {name: own_file(folder.path, name).read_bytes() for name in GRAPH_FILES[precision]}
    log.info(f"Exporting the graphs of {folder.path}")
    from s2s_cli.decoding.export import export_graphs

    graphs = export_graphs(folder)
    try:
        folder.save_graphs(graphs)
    except UserError as error:  # a read-only model still translates
        log.info(error)
    return {name: graphs[name] for name in GRAPH_FILES[precision]}


def _session(folder: ModelFolder, name: str, graph: bytes, weights: Weights) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    # A graph can name files to take tensors from. Ours name none, so have them looked for where no file can be.
    nowhere = str(folder.path.resolve() / name)
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", nowhere)
    # Shapes change at every step, so planning and pooling memory for them costs more than it saves.
    options.enable_mem_pattern, options.enable_cpu_mem_arena = False, not keep_freed_memory()
    # ONNX Runtime refuses weights that a graph does not name, and has no way to list those that it does.
    names = [name for name in weights if placeholder(WEIGHT_PREFIX + name).encode() in graph]
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(weights[name]) for name in names]
    options.add_external_initializers([WEIGHT_PREFIX + name for name in names], values)
    try:
        session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"], enable_fallback=False)
        if session.get_modelmeta().custom_metadata_map.get("identity") != folder.identity:
            raise ValueError("it belongs to another model")
    except Exception as error:  # ONNX Runtime's errors have no closer common base
        raise UserError(f"Cannot use {folder.path / name}: {error}. Delete it to have it exported again.") from error
    return session
