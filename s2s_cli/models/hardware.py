"""Chooses the device and the precision."""

import math
import re
from dataclasses import dataclass

import torch

from s2s_cli.cores import allowed_cores
from s2s_cli.errors import UserError

THREADS = min(torch.get_num_threads(), allowed_cores())  # before training divides them among its workers


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bf16: bool
    threads: int = THREADS

    @classmethod
    def choose(cls, device: str, precision: str, threads: int | None = None) -> "Hardware":
        found = find_device(device)
        return cls(found, _has_bf16(found) if precision == "auto" else precision == "bf16", threads or THREADS)

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.bf16 else torch.float32

    @property
    def workers(self) -> int:
        """How many batches to run side by side, each on an equal share of the threads."""
        return 2 if self.device.type == "cpu" and self.threads % 2 == 0 else 1

    def autocast(self) -> torch.autocast:
        """Runs matrix products in the chosen precision. Weights and recurrent states stay in fp32."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    @property
    def nominal_flops(self) -> float:
        """Roughly what training achieves in a second. It is not measured, so that sizes are repeatable."""
        if self.device.type == "cuda":
            return 3e12
        return (130e9 if self.bf16 else 50e9) * math.pow(min(self.threads, 16), 0.8)

    def __str__(self) -> str:
        is_cuda = self.device.type == "cuda"
        name = torch.cuda.get_device_name(self.device) if is_cuda else f"{self.threads} CPU threads"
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
