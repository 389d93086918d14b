"""Where and how a model runs, and so which engine runs it."""

from dataclasses import dataclass
from typing import Any, Literal

from s2s_cli.cores import allowed_cores
from s2s_cli.decoding.engine import Engine
from s2s_cli.errors import UserError
from s2s_cli.storage.model_folder import ModelFolder


@dataclass(frozen=True)
class Runtime:
    device: str = "cpu"
    precision: Literal["int8", "fp32"] | None = None  # int8 on a CPU, fp32 on a GPU
    threads: int | None = None  # every core that the process may use

    def engine(self, folder: ModelFolder) -> Engine[Any]:
        if self.device == "cpu":
            from s2s_cli.decoding.onnx_engine import OnnxEngine

            return OnnxEngine(folder, self.precision or "int8", self.threads or allowed_cores())
        if self.precision == "int8":
            raise UserError("int8 runs only on a CPU. Leave out --precision or --device.")
        from s2s_cli.decoding.torch_engine import TorchEngine, load_model
        from s2s_cli.models.hardware import Hardware

        hardware = Hardware.choose(self.device, "fp32", self.threads)
        return TorchEngine(load_model(folder).to(hardware.device), hardware)


DEFAULT_RUNTIME = Runtime()
