"""Chooses the device and the precision."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from s2s_cli.cores import allowed_cores
from s2s_cli.errors import UserError

TORCH_THREADS = torch.get_num_threads()
CPU_BATCH_TOKENS = 2500
# Not cuDNN's, which are compiled anew for each shape.
ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@dataclass(frozen=True)
class Hardware:
    """What one process works with."""

    device: torch.device
    bf16: bool
    threads: int = 1

    @classmethod
    def choose(cls, device: str, precision: str, threads: int | None = None, rank: int = 0, ranks: int = 1) -> Hardware:
        """The share of one of a machine's `ranks`: a GPU of its own, or an equal part of the `threads`."""
        found = find_device(device)
        if found.type == "cuda":
            found = find_device(f"cuda:{(found.index or 0) + rank}")
        # torch's own count honours OMP_NUM_THREADS, which torchrun sets for each rank.
        threads = threads or min(TORCH_THREADS * (ranks if "TORCHELASTIC_RUN_ID" in os.environ else 1), allowed_cores())
        return cls(found, _has_bf16(found) if precision == "auto" else precision == "bf16", max(1, threads // ranks))

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.bf16 else torch.float32

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Outside this context the calling program has its own settings back."""
        threads = torch.get_num_threads()
        torch.set_num_threads(self.threads)
        torch.set_flush_denormal(True)  # tiny probabilities and gradients otherwise take the processor's slow path
        with ExitStack() as stack:
            stack.callback(torch.set_num_threads, threads)
            stack.callback(torch.set_flush_denormal, False)
            if self.device.type == "cuda":
                stack.enter_context(torch.cuda.device(self.device))
                stack.enter_context(sdpa_kernel(ATTENTION_KERNELS))
            yield

    def autocast(self) -> torch.autocast:
        """Runs matrix products in the chosen precision. Weights and recurrent states stay in fp32."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def nominal_flops(self, ranks: int) -> float:
        """Roughly what so many ranks achieve in a second. It is not measured, so that sizes are repeatable."""
        if self.device.type == "cuda":
            multiprocessors = torch.cuda.get_device_properties(self.device).multi_processor_count
            return (100e9 if self.bf16 else 40e9) * float(multiprocessors * ranks)
        return (130e9 if self.bf16 else 50e9) * math.pow(min(self.threads * ranks, 16), 0.8)

    def largest_batch(self, ranks: int) -> int:
        """In tokens. A GPU needs large ones to be busy, and gets 250 for each GB that it has."""
        if self.device.type == "cuda":
            return ranks * 250 * min(round(torch.cuda.get_device_properties(self.device).total_memory / 2**30), 64)
        return CPU_BATCH_TOKENS * max(1, ranks // 2)

    def __str__(self) -> str:
        cpu = f"{self.threads} CPU thread{'s' * (self.threads > 1)}"
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else cpu
        return f"{name} in {'bf16' if self.bf16 else 'fp32'}"


def find_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise UserError(f"Unknown device '{name}'. Choose cpu, cuda or cuda:N.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise UserError(f"There is no device {name}: PyTorch sees {torch.cuda.device_count()} GPUs. Use cpu.")
    return device


def _has_bf16(device: torch.device) -> bool:
    """In hardware. Emulated bf16 is many times slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    has_instructions = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    # oneDNN has the last word, since ONEDNN_MAX_CPU_ISA can forbid those instructions.
    return has_instructions and has_onednn(torch.bfloat16)


def has_onednn(dtype: torch.dtype) -> bool:
    """Whether oneDNN takes matrix products in this precision."""
    if not torch.backends.mkldnn.is_available():
        return False
    return dtype == torch.float32 or bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
