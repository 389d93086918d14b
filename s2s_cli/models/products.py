"""A fast U h for recurrent layers, which multiply by one matrix at every step.

Left to autograd, each step would compute a whole gradient of U from a few rows and add it to the rest.
Here the steps record their inputs and gradients, and one large product gives the gradient of U.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from s2s_cli.models.hardware import has_onednn
from s2s_cli.models.shapes import with_common_rows

Product = Callable[[Tensor], Tensor]


def product_dtype(device: torch.device) -> torch.dtype:
    """The precision of matrix products, as set by `torch.autocast`."""
    enabled = torch.is_autocast_enabled(device.type)
    return torch.get_autocast_dtype(device.type) if enabled else torch.float32


def repeated_product(weight: Tensor) -> Product:
    """The function h -> F.linear(h, weight), for use at all steps of one sequence."""
    if not torch.is_grad_enabled() or torch.compiler.is_exporting():
        return partial(F.linear, weight=weight)
    dtype = product_dtype(weight.device)
    matrix = weight.detach().to(dtype)
    tape = _Tape(_multiplier(matrix), _multiplier(matrix.T), dtype)
    link = _WeightGradient.apply(weight, tape)  # type: ignore[no-untyped-call]
    return lambda h: _Step.apply(h, link, tape)  # type: ignore[no-untyped-call]


def _multiplier(matrix: Tensor) -> Product:
    if matrix.is_cpu and has_onednn(matrix.dtype):
        # With few rows, a product spends a third of its time rearranging the matrix. Do that once.
        packed = torch.ops.mkldnn._reorder_linear_weight(matrix.contiguous(), 64)
        return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, None, "none", [], "")
    return partial(F.linear, weight=matrix)


@dataclass
class _Tape:
    forward: Product
    backward: Product
    dtype: torch.dtype
    inputs: list[Tensor] = field(default_factory=list)
    gradients: list[Tensor] = field(default_factory=list)


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, h: Tensor, link: Tensor, tape: _Tape) -> Tensor:
        ctx.tape, ctx.input = tape, h.detach().to(tape.dtype)
        return tape.forward(ctx.input).float()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, None, None]:
        tape: _Tape = ctx.tape
        gradient = gradient.to(tape.dtype)
        tape.inputs.append(ctx.input)
        tape.gradients.append(gradient)
        return tape.backward(gradient).float() if ctx.needs_input_grad[0] else None, None, None


class _WeightGradient(torch.autograd.Function):
    """Every step depends on this function's result, so autograd runs its backward after all of theirs."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, tape: _Tape) -> Tensor:
        ctx.tape = tape
        return weight.new_empty(0)

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> tuple[Tensor, None]:
        gradients, inputs = (with_common_rows(torch.cat(steps)) for steps in (ctx.tape.gradients, ctx.tape.inputs))
        return (gradients.T @ inputs).float(), None
