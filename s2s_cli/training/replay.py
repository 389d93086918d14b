"""CUDA graphs. A small model's pass is a thousand kernels, which take longer to launch than to run.

A graph launches them all at once, but only for the shapes that it was recorded with.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from s2s_cli.models.shapes import common_size
from s2s_cli.text.tokenizer import PAD
from s2s_cli.training.batches import Batch

SIZE_BITS = 3  # four sizes from each power of two to the next
MOST_GRAPHS = 300


def with_common_shape(batch: Batch) -> Batch:
    """The batch, padded. Its new rows have nothing to predict, and the last source, since none may be empty."""
    (rows, source_length), steps = batch.source.shape, batch.target.shape[1] - 1
    below, after_source, after_target = ((0, common_size(n, SIZE_BITS) - n) for n in (rows, source_length, steps))
    source = np.pad(batch.source, ((0, 0), after_source), constant_values=PAD)
    target = np.pad(batch.target, (below, after_target), constant_values=PAD)
    return Batch(np.pad(source, (below, (0, 0)), "edge"), target)


def on_device(array: NDArray[Any], device: torch.device) -> Tensor:
    """A GPU is not waited for."""
    tensor = torch.from_numpy(array)
    return tensor if device.type == "cpu" else tensor.pin_memory().to(device, non_blocking=True)


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: tuple[Tensor, ...]
    result: Tensor


class Replayed:
    """A function that runs as usual for new shapes, is recorded when they come again, and is replayed from then on.

    Whatever else it reads or writes must stay in its place. All recordings work in the same memory.
    """

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self._function, self._stream, self._memory = function, torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        self._seen: set[object] = set()
        self._recordings: dict[object, _Recording] = {}

    def __call__(self, *inputs: Tensor) -> Tensor:
        shapes = tuple(tensor.shape for tensor in inputs)
        if shapes not in self._recordings:
            if shapes not in self._seen or len(self._recordings) == MOST_GRAPHS:
                self._seen.add(shapes)
                return self._rehearse(inputs)
            self._recordings[shapes] = self._record(inputs)
        graph, places, result = self._recordings[shapes]
        for place, tensor in zip(places, inputs, strict=True):
            place.copy_(tensor)
        graph.replay()
        return result.clone()

    def _rehearse(self, inputs: tuple[Tensor, ...]) -> Tensor:
        """On the stream that will record, so that libraries have set themselves up there by then."""
        self._stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(self._stream):
                return self._function(*inputs)
        finally:
            torch.cuda.current_stream().wait_stream(self._stream)

    def _record(self, inputs: tuple[Tensor, ...]) -> _Recording:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._memory, self._stream, capture_error_mode="thread_local"):
            return _Recording(graph, inputs, self._function(*inputs))
