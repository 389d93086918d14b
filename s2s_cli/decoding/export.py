"""Exports a model's encoder and its decoding step as ONNX graphs.

The graphs name the weights but do not hold them. So they are small, and are exported once, before training.
"""

import logging
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import onnx
import onnxscript.optimizer
import torch
from torch import Tensor, nn

from s2s_cli.config.schema import ModelConfig
from s2s_cli.decoding.onnx_engine import placeholder
from s2s_cli.decoding.operators import LOG_SOFTMAX_IF, OPSET, AsOperators, log_softmax_if, recurrence
from s2s_cli.decoding.precisions import DOMAIN, PRODUCTS
from s2s_cli.decoding.torch_engine import next_logits
from s2s_cli.models import build_model
from s2s_cli.models.base import Model, State
from s2s_cli.models.cells import RecurrentLayer
from s2s_cli.storage.model_folder import GRAPH_FILES, ModelFolder
from s2s_cli.text.tokenizer import END

Inputs = dict[str, tuple[Tensor, list[int]]]  # an example of each, and the dimensions that vary


def export_graphs(folder: ModelFolder) -> dict[str, bytes]:
    model = build_model(ModelConfig(**folder.description.model), folder.tokenizers).eval()
    for weight in model.parameters():  # only their shapes matter, and training wants the memory meanwhile
        weight.data = torch.zeros(()).expand_as(weight)
    # The exporter takes a size of 0 or 1 for a constant, and a dimension varies if these two states differ in it.
    source = torch.full((2, 3), END)
    state, other = _example_state(model, source, beam=2, steps=5), _example_state(model, source.repeat(2, 2), 3, 7)
    caches = [f"cache_{number}" for number in range(len(state.cache))]
    names = [f"memory_{number}" for number in range(len(state.memory))] + caches
    for name, layer in model.named_modules():
        if name.startswith("encoder.") and isinstance(layer, RecurrentLayer):
            layer.forward = partial(recurrence, layer)  # type: ignore[method-assign]

    def encode(source: Tensor) -> list[Tensor]:
        memory, cache = model.encode(source)
        return [*memory, *cache]

    def step(tokens: Tensor, normalize: Tensor, *tensors: Tensor) -> list[Tensor]:
        memories = len(state.memory)
        logits, after = next_logits(model, tokens, State(tensors[:memories], tensors[memories:]))
        return [logits, log_softmax_if(logits, normalize), *after.cache]

    tokens = torch.full((len(state.cache[0]),), END)
    step_inputs = {"tokens": (tokens, [0]), "normalize": (torch.tensor(True), [])} | {
        name: (tensor, [axis for axis, size in enumerate(tensor.shape) if size != different.shape[axis]])
        for name, tensor, different in zip(names, state.memory + state.cache, other.memory + other.cache, strict=True)
    }
    graphs = (
        _export(model, encode, {"source": (source, [0, 1])}, names),
        _export(model, step, step_inputs, ["logits", "log_probabilities", *(f"next_{name}" for name in caches)]),
    )
    return {
        name: in_precision(graph, precision, folder.identity)
        for precision, names in GRAPH_FILES.items()
        for name, graph in zip(names, graphs, strict=True)
    }


def in_precision(graph: onnx.ModelProto, precision: str, identity: str) -> bytes:
    header = f'<domain: "{DOMAIN}", opset_import: ["": {OPSET}, "com.microsoft": 1, "{DOMAIN}": 1]>'
    functions = [onnx.parser.parse_function(header + function) for function in [*PRODUCTS[precision], LOG_SOFTMAX_IF]]
    whole = onnx.helper.make_model(
        graph.graph, functions=functions, opset_imports=functions[0].opset_import, ir_version=graph.ir_version
    )
    onnx.helper.set_model_props(whole, {"identity": identity})
    return bytes(whole.SerializeToString())


@torch.no_grad()
def _example_state(model: Model, source: Tensor, beam: int, steps: int) -> State:
    memory, cache = model.encode(source)
    state = State(memory, tuple(tensor.repeat_interleave(beam, 0) for tensor in cache))
    return model.decode(torch.full((len(source) * beam, steps), END), state)[1]


class _Function(nn.Module):
    """The exporter takes a module, and names each weight by its path from there."""

    def __init__(self, model: Model, function: Callable[..., list[Tensor]]) -> None:
        super().__init__()
        self.model = model
        self.function = function

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        with AsOperators():
            return self.function(*inputs)


def _export(
    model: Model, function: Callable[..., list[Tensor]], inputs: Inputs, outputs: Sequence[str]
) -> onnx.ModelProto:
    free = torch.export.Dim.DYNAMIC
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            _Function(model, function).eval(),
            ([tensor.clone(memory_format=torch.contiguous_format) for tensor, _ in inputs.values()],),
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_shapes=([dict.fromkeys(axes, free) for _, axes in inputs.values()],),
            opset_version=OPSET,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    return _without_weights(program.model)


def _without_weights(model: onnxscript.ir.Model) -> onnx.ModelProto:
    """The simplified graph, without the weights' values and the exporter's notes, which hold local paths."""
    # The weights are inputs meanwhile, or the optimiser would fold their present values into the graph.
    weights = [model.graph.initializers.pop(name) for name in list(model.graph.initializers)]
    for weight in weights:
        weight.const_value = None
    model.graph.inputs.extend(weights)
    proto: onnx.ModelProto = onnxscript.ir.to_proto(onnxscript.optimizer.optimize(model))

    graph = proto.graph
    used = {name for node in graph.node for name in node.input}
    for given in graph.input[-len(weights) :]:
        if given.name in used:
            shape = [axis.dim_value for axis in given.type.tensor_type.shape.dim]
            weight = graph.initializer.add(name=given.name, dims=shape, data_type=onnx.TensorProto.FLOAT, raw_data=b"")
            onnx.external_data_helper.set_external_data(weight, placeholder(given.name))
            weight.ClearField("raw_data")
    del graph.input[-len(weights) :]
    parts: list[Any] = [graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    return proto
