"""Recurrent layers: the equations of each cell, and the one loop that runs them over a sequence.

Gates are stacked in the order of ONNX's operators, so that exported graphs use the weights as they are.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

import torch
from torch import Tensor, nn

from s2s_cli.models.fused import fused_recurrence
from s2s_cli.models.products import repeated_product
from s2s_cli.models.shapes import Linear

FUSED_DEVICES = ("cuda",)

CellState = tuple[Tensor, ...]  # (h,), or for an LSTM (h, memory cell)
Step = Callable[[Tensor, CellState], CellState]  # (W x + b, previous state) -> next state


class RecurrentLayer(nn.Module, ABC):
    gates: ClassVar[int]
    state_parts: ClassVar[int] = 1
    operator: ClassVar[str | None] = None  # of torch, if it has one with these equations

    def __init__(self, input_size: int, size: int) -> None:
        super().__init__()
        self.size = size
        self.input = Linear(input_size, self.gates * size)  # W and b
        self.recurrent = nn.Parameter(torch.empty(self.gates * size, size))  # U

    def forward(
        self,
        x: Tensor,
        state: CellState | None = None,
        context: Tensor | None = None,
        lengths: Tensor | None = None,
    ) -> tuple[Tensor, CellState]:
        """h at every step [N, T, size], and each row's state after `lengths` steps (by default, all).

        `context` is the term C c of framework 2, [N, gates * size]. The default `state` is zero.
        """
        inputs, step = self.prepare(self.input(x.transpose(0, 1).contiguous()), context)  # steps first
        states = [state or (x.new_zeros(x.shape[0], self.size),) * self.state_parts]
        if self.operator and self.training and x.device.type in FUSED_DEVICES:
            U_bias = getattr(self, "recurrent_bias", None)
            return fused_recurrence(self.operator, inputs, self.recurrent, U_bias, states[0], lengths)
        for term in inputs.unbind():
            states.append(step(term.float(), states[-1]))
        outputs = torch.stack([h for h, *_ in states[1:]], 1)
        if lengths is None:
            return outputs, states[-1]
        shortest = int(lengths.min()) if x.is_cpu else 0  # a GPU would have to be waited for
        rows = torch.arange(len(lengths), device=x.device)
        endings = zip(*states[shortest:], strict=True)
        return outputs, tuple(torch.stack(part)[lengths - shortest, rows] for part in endings)

    def prepare(self, inputs: Tensor, context: Tensor | None) -> tuple[Tensor, Step]:
        """Each step's input term and the step. In most cells c is one more input, as if joined to x."""
        return inputs if context is None else inputs + context, self.step()

    @abstractmethod
    def step(self) -> Step:
        """The cell's equations."""


class Rnn(RecurrentLayer):
    gates = 1
    operator = "rnn"

    def step(self) -> Step:
        U = repeated_product(self.recurrent)
        return lambda Wx, state: (torch.tanh(Wx + U(state[0])),)


class Lstm(RecurrentLayer):
    gates = 4  # input, output, forget, candidate
    state_parts = 2
    operator = "lstm"

    def step(self) -> Step:
        U = repeated_product(self.recurrent)

        def equations(Wx: Tensor, state: CellState) -> CellState:
            h, memory = state
            gates, candidate = (Wx + U(h)).split([3 * self.size, self.size], 1)
            write, read, keep = torch.sigmoid(gates).chunk(3, 1)
            memory = torch.addcmul(keep * memory, write, torch.tanh(candidate))
            return read * torch.tanh(memory), memory

        return equations


class Gru(RecurrentLayer):
    """torch's GRU: the candidate is tanh(W x + b + r * (U h + b'))."""

    gates = 3  # update, reset, candidate
    operator = "gru"

    def __init__(self, input_size: int, size: int) -> None:
        super().__init__(input_size, size)
        self.recurrent_bias = nn.Parameter(torch.zeros(3 * size))

    def step(self) -> Step:
        return _reset_after_product(self, self.recurrent_bias)


class ChoEncoder(RecurrentLayer):
    """Cho's encoder: the candidate is tanh(W x + b + U (r * h))."""

    gates = 3

    def step(self) -> Step:
        sizes = [2 * self.size, self.size]
        U_gates, U = map(repeated_product, self.recurrent.split(sizes))

        def equations(Wx: Tensor, state: CellState) -> CellState:
            (h,), (Wx_gates, Wx) = state, Wx.split(sizes, 1)
            keep, reset = torch.sigmoid(Wx_gates + U_gates(h)).chunk(2, 1)
            return (torch.lerp(torch.tanh(Wx + U(reset * h)), h, keep),)

        return equations


class ChoDecoder(RecurrentLayer):
    """Cho's decoder: the candidate is tanh(W x + b + r * (U h + C c)), and c also enters both gates."""

    gates = 3

    def prepare(self, inputs: Tensor, context: Tensor | None) -> tuple[Tensor, Step]:
        return inputs, self.step(context)

    def step(self, context: Tensor | None = None) -> Step:
        return _reset_after_product(self, context)


def _reset_after_product(layer: RecurrentLayer, offset: Tensor | None) -> Step:
    """A gated unit whose reset gate scales U h + offset."""
    U, sizes = repeated_product(layer.recurrent), [2 * layer.size, layer.size]

    def equations(Wx: Tensor, state: CellState) -> CellState:
        (h,), (Wx_gates, Wx) = state, Wx.split(sizes, 1)
        Uh_gates, Uh = (U(h) if offset is None else U(h) + offset).split(sizes, 1)
        keep, reset = torch.sigmoid(Wx_gates + Uh_gates).chunk(2, 1)
        return (torch.lerp(torch.tanh(torch.addcmul(Wx, reset, Uh)), h, keep),)

    return equations


ENCODER_CELLS: dict[str, type[RecurrentLayer]] = {"rnn": Rnn, "lstm": Lstm, "gru": Gru, "cho": ChoEncoder}
DECODER_CELLS = ENCODER_CELLS | {"cho": ChoDecoder}
