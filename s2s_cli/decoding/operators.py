"""The parts of a model that are exported as single ONNX operators, which are faster than their equations."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from s2s_cli.decoding.precisions import DOMAIN, WIDEST_NORMALIZED
from s2s_cli.models.cells import CellState, ChoEncoder, Gru, Lstm, RecurrentLayer, Rnn
from s2s_cli.models.transformer import Rotation, dot_product_attention, rotate

OPSET = 23
LOG_SOFTMAX_IF = """LogSoftmaxIf (x, wanted) => (y) {
    y = If (wanted) <
        then_branch = then () => (float[] log_p) { log_p = LogSoftmax (x) },
        else_branch = else () => (float[] nothing) { nothing = Constant <value = float[0, 0] {}> () }
    >
}"""


class AsOperators(TorchFunctionMode):
    """Within this context, products, attention and rotation become single nodes.

    A product calls one of the functions of `precisions.py`, according to what made its input.
    """

    def __init__(self) -> None:
        super().__init__()
        self._normalized: dict[Tensor, tuple[Tensor, Tensor, Tensor]] = {}  # by its result: z, gain and shift
        self._rectified: dict[Tensor, Tensor] = {}  # a ReLU's input, by its result

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        operators: dict[object, Callable[..., Any]] = {
            F.layer_norm: self._layer_norm,
            Tensor.relu_: self._relu,
            F.linear: self._linear,
            dot_product_attention: _attention,
            rotate: _rotary_embedding,
        }
        return operators.get(func, func)(*args, **kwargs or {})

    def _layer_norm(self, x: Tensor, shape: Sequence[int], weight: Tensor, bias: Tensor, eps: float) -> Tensor:
        result = F.layer_norm(x, shape, weight, bias, eps)
        self._normalized[result] = F.layer_norm(x, shape, eps=eps), weight, bias  # whichever goes unused is dropped
        return result

    def _relu(self, x: Tensor) -> Tensor:
        self._rectified[result := x.relu()] = x
        return result

    def _linear(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        def call(function: str, *inputs: Tensor) -> Tensor:
            return _node(f"{DOMAIN}::{function}", inputs, width=weight.shape[0])

        if x in self._normalized and x.shape[-1] <= WIDEST_NORMALIZED:
            z, gain, shift = self._normalized[x]  # W (gain * z + shift) + b = (W * gain) z + (W shift + b)
            return call("OfNormalized", z, weight * gain, weight @ shift if bias is None else weight @ shift + bias)
        product = call("OfRectified", self._rectified[x], weight) if x in self._rectified else call("OfAny", x, weight)
        return product if bias is None else product + bias


def _attention(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, heads: int) -> Tensor:
    # The queries are scaled here: with a scale of its own, an operator loses its kernel for a single query.
    inputs = [queries * (queries.shape[2] // heads) ** -0.5, keys, values]
    mask = None if mask is None else mask.expand(-1, -1, queries.shape[1], -1)
    if keys.ndim == 3:
        return _node("Attention", [*inputs, mask], scale=1.0, q_num_heads=heads, kv_num_heads=heads)
    return _node("com.microsoft::MultiHeadAttention", [*inputs, None, None, mask], scale=1.0, num_heads=heads)


def _rotary_embedding(x: Tensor, rotation: Rotation) -> Tensor:
    cos, sin = (part.expand(x.shape[0], -1, -1) for part in rotation)
    return _node("RotaryEmbedding", [x, cos, sin], num_heads=x.shape[2] // (2 * cos.shape[2]))


def log_softmax_if(logits: Tensor, wanted: Tensor) -> Tensor:
    return _node(f"{DOMAIN}::LogSoftmaxIf", [logits, wanted])


def _node(operator: str, inputs: Sequence[Tensor | None], width: int | None = None, **attributes: Any) -> Tensor:
    """Its result has the shape of its first input, or that with another `width`."""
    first = cast(Tensor, inputs[0])
    shape, version = (*first.shape[:-1], width or first.shape[-1]), 1 if "::" in operator else OPSET
    return torch.onnx.ops.symbolic(operator, inputs, attributes, dtype=first.dtype, shape=shape, version=version)


def recurrence(layer: RecurrentLayer, x: Tensor, lengths: Tensor) -> tuple[Tensor, CellState]:
    """An encoder layer as one RNN, LSTM or GRU node: a Python loop cannot be exported for any length."""
    operator = {Rnn: "RNN", Lstm: "LSTM", Gru: "GRU", ChoEncoder: "GRU"}[type(layer)]
    attributes: dict[str, Any] = {"hidden_size": layer.size}
    recurrent_bias = torch.zeros_like(layer.input.bias)
    if isinstance(layer, Gru):
        attributes["linear_before_reset"], recurrent_bias = 1, layer.recurrent_bias
    weights = [layer.input.weight, layer.recurrent, torch.cat([layer.input.bias, recurrent_bias])]
    rows, steps = x.shape[:2]
    outputs, *state = torch.onnx.ops.symbolic_multi_out(
        operator,
        [x.transpose(0, 1), *(weight[None] for weight in weights), lengths.int()],
        attributes,
        dtypes=[torch.float32] * (1 + layer.state_parts),
        shapes=[(steps, 1, rows, layer.size), *[(1, rows, layer.size)] * layer.state_parts],
        version=OPSET,
    )
    return outputs[:, 0].transpose(0, 1), tuple(part[0] for part in state)
