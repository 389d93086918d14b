"""A recurrent layer as one call of torch's own operator, which on a GPU is cuDNN's.

A Python loop launches a dozen kernels for each token, and they take longer to launch than to run. The operator wants
to make W x + b itself, but here that has framework 2's C c in it. So it is given that term as x, with W = I.
"""

import warnings

import torch
from torch import Tensor

# Each operator, and where its gates are among ours.
OPERATORS = {"rnn": (torch.rnn_tanh, [0]), "gru": (torch.gru, [1, 0, 2]), "lstm": (torch.lstm, [0, 2, 3, 1])}
HOLD = [-1e4, 0, 1e4, 0]  # added to an LSTM's gates, it writes nothing and keeps all


def fused_recurrence(
    cell: str, inputs: Tensor, U: Tensor, U_bias: Tensor | None, state: tuple[Tensor, ...], lengths: Tensor | None
) -> tuple[Tensor, tuple[Tensor, ...]]:
    """What `RecurrentLayer.forward` returns, for the input terms [T, N, gates * size]."""
    operator, order = OPERATORS[cell]
    inputs, zeros = inputs.float(), U.new_zeros(len(U))

    def reordered(tensor: Tensor, axis: int) -> Tensor:
        gates = tensor.chunk(len(order), axis)
        return torch.cat([gates[gate] for gate in order], axis)

    if cell == "lstm" and lengths is not None:  # the memory cell is returned only after the last step
        padding = torch.arange(len(inputs), device=U.device)[:, None, None] >= lengths[:, None]
        inputs = inputs + padding * torch.cat([U.new_full(U.shape[1:], bias) for bias in HOLD])
    identity = torch.eye(len(U), device=U.device)
    weights = [identity, reordered(U, 0), zeros, reordered(zeros if U_bias is None else U_bias, 0)]
    first = [part.float()[None].contiguous() for part in state]
    # cuDNN warns that it has to copy the weights into one block.
    with torch.autocast(U.device.type, enabled=False), warnings.catch_warnings(action="ignore"):
        settings = {"has_biases": True, "num_layers": 1, "dropout": 0.0, "train": True, "bidirectional": False}
        outputs, h, *memory = operator(  # type: ignore[operator]
            reordered(inputs, 2), first if cell == "lstm" else first[0], weights, batch_first=False, **settings
        )
    h = h[0] if lengths is None else outputs[lengths - 1, torch.arange(len(lengths), device=U.device)]
    return outputs.transpose(0, 1), (h, *(part[0] for part in memory))
