"""The engine for GPUs, and the decoding step that the ONNX graphs are exported from."""

import torch
from torch import Tensor

from s2s_cli.config.schema import ModelConfig
from s2s_cli.decoding.engine import Floats, Ids
from s2s_cli.models import build_model
from s2s_cli.models.base import Model, State
from s2s_cli.models.hardware import Hardware
from s2s_cli.storage.model_folder import ModelFolder


def load_model(folder: ModelFolder) -> Model:
    model = build_model(ModelConfig(**folder.description.model), folder.tokenizers)
    model.load_state_dict({name: torch.from_numpy(array) for name, array in folder.load_weights().items()})
    return model.eval()


def next_logits(model: Model, tokens: Tensor, state: State) -> tuple[Tensor, State]:
    hidden, state = model.decode(tokens[:, None], state)
    return model.project(hidden).squeeze(1).float(), state


class TorchEngine:
    def __init__(self, model: Model, hardware: Hardware) -> None:
        self.model, self.hardware, self.device = model, hardware, hardware.device
        self.workers = 1
        self.batch_tokens = 4096 if self.device.type == "cpu" else 16384

    @torch.no_grad()
    def start(self, source: Ids) -> State:
        with self.hardware.autocast():
            return self.model.encode(torch.from_numpy(source).to(self.device))

    @torch.no_grad()
    def step(self, tokens: Ids, state: State, normalize: bool = True) -> tuple[Floats, State]:
        with self.hardware.autocast():
            logits, state = next_logits(self.model, torch.from_numpy(tokens).to(self.device), state)
        result = logits.log_softmax(1) if normalize else logits
        if not result.is_cpu:  # into pinned memory, a copy is several times as fast
            result = torch.empty(result.shape, pin_memory=True).copy_(result)
        return result.numpy(), state

    def select(self, state: State, hypotheses: Ids, sentences: Ids | None) -> State:
        memory = state.memory if sentences is None else self._rows(state.memory, sentences)
        return State(memory, self._rows(state.cache, hypotheses))

    def _rows(self, tensors: tuple[Tensor, ...], rows: Ids) -> tuple[Tensor, ...]:
        index = torch.from_numpy(rows).to(self.device)
        return tuple(tensor.index_select(0, index) for tensor in tensors)
