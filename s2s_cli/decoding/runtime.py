"""Where and how a model runs, and so which engine runs it."""

from typing import Any, Literal, TypedDict, get_args

from s2s_cli.cores import allowed_cores
from s2s_cli.decoding.engine import Engine
from s2s_cli.errors import UserError
from s2s_cli.storage.model_folder import ModelFolder

Precision = Literal["int8", "fp32"]


class Runtime(TypedDict, total=False):
    device: str
    precision: Precision | None  # int8 on a CPU, fp32 on a GPU
    threads: int | None  # every core that the process may use


def open_engine(folder: ModelFolder, device: str, precision: Precision | None, threads: int | None) -> Engine[Any]:
    if precision not in (None, *get_args(Precision)):
        raise UserError(f"Unknown precision '{precision}'. Choose int8 or fp32.")
    if device == "cpu":
        from s2s_cli.decoding.onnx_engine import OnnxEngine

        return OnnxEngine(folder, precision or "int8", threads or allowed_cores())
    if precision == "int8":
        raise UserError("int8 runs only on a CPU. Leave out --precision or --device.")
    from s2s_cli.decoding.torch_engine import TorchEngine, load_model
    from s2s_cli.models.hardware import Hardware

    hardware = Hardware.choose(device, "fp32", threads)
    return TorchEngine(load_model(folder).to(hardware.device), hardware)
