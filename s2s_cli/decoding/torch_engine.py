"""The engine for validation and for GPUs, and the decoding step that the ONNX graphs are exported from."""

import torch
from torch import Tensor

from s2s_cli.config.schema import ModelConfig
from s2s_cli.decoding.search import Ids
from s2s_cli.models import build_model
from s2s_cli.models.base import Model, State
from s2s_cli.storage.model_folder import ModelFolder
from s2s_cli.text.tokenizer import END, START


def load_model(folder: ModelFolder) -> Model:
    model = build_model(ModelConfig(**folder.description.model), folder.tokenizers)
    model.load_state_dict({name: torch.from_numpy(array) for name, array in folder.load_weights().items()})
    return model.eval()


def next_tokens(model: Model, tokens: Tensor, state: State) -> tuple[Tensor, State]:
    """Each row's most probable token. It is never padding, <UNK> or <START>, and the first is never <END>."""
    hidden, state = model.decode(tokens[:, None], state)
    logits = model.project(hidden[:, 0])
    best, best_token = logits[:, END + 1 :].max(1)
    ends = (logits[:, END] >= best) & (tokens != START)
    return torch.where(ends, END, best_token + (END + 1)), state


class TorchEngine:
    workers = 1  # torch spreads each product over the cores itself
    batch_tokens = 8192

    def __init__(self, model: Model) -> None:
        self.model = model
        self.device = model.output_bias.device

    @torch.no_grad()
    def start(self, source: Ids) -> State:
        return self.model.encode(torch.from_numpy(source).to(self.device))

    @torch.no_grad()
    def step(self, tokens: Ids, state: State) -> tuple[Ids, State]:
        chosen, state = next_tokens(self.model, torch.from_numpy(tokens).to(self.device), state)
        return chosen.cpu().numpy(), state

    def select(self, state: State, rows: Ids) -> State:
        index = torch.from_numpy(rows).to(self.device)
        return State(*(tuple(tensor[index] for tensor in part) for part in state))
