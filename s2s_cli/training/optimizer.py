"""The optimisers of a config, behind one step and one named state."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from s2s_cli.config.schema import TrainingConfig, resolved
from s2s_cli.training.muon import Muon
from s2s_cli.training.ranks import Ranks

Group = dict[str, Any]

EMBEDDING_RATE = 2.5  # times the learning rate, under AdamW: a row gets a gradient only now and then
BETAS = {"adamw": (0.9, 0.98), "muon": (0.7, 0.99)}  # of AdamW, which beside Muon has little but the embeddings


class Optimizer:
    def __init__(self, model: nn.Module, config: TrainingConfig, dtype: torch.dtype, ranks: Ranks) -> None:
        self._parameters = dict(model.named_parameters())
        self._clip_norm = config.clip_norm
        self._parts = _build(model, config, dtype, ranks)
        self._peak_rates = [(group, group["lr"]) for part in self._parts for group in part.param_groups]

    def step(self, rate_factor: float) -> Tensor:
        """Clip the gradients, update, and clear them. Returns their norm."""
        norm = nn.utils.get_total_norm([p.grad for p in self._parameters.values() if p.grad is not None])
        if self._clip_norm and (not norm.is_cpu or norm > self._clip_norm):  # a GPU is not asked, nor waited for
            nn.utils.clip_grads_with_norm_(self._parameters.values(), self._clip_norm, norm)
        for group, peak in self._peak_rates:
            group["lr"] = peak * rate_factor
        for part in self._parts:
            part.step()
            part.zero_grad(set_to_none=norm.is_cpu)  # CUDA graphs add to them where they are
        return norm

    def state(self) -> dict[str, Tensor]:
        """Keyed `parameter/slot`, so that a checkpoint does not depend on the order of parameters."""
        return {
            f"{name}/{slot}": tensor
            for name, parameter in self._parameters.items()
            for part in self._parts
            for slot, tensor in part.state.get(parameter, {}).items()
        }

    def load_state(self, tensors: Mapping[str, Tensor]) -> None:
        slots: defaultdict[Tensor, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in tensors.items():
            name, slot = key.split("/")
            slots[self._parameters[name]][slot] = tensor.to(self._parameters[name].device, copy=True)
        for part in self._parts:
            part.state.update({p: slots[p] for group in part.param_groups for p in group["params"]})


def _build(model: nn.Module, config: TrainingConfig, dtype: torch.dtype, ranks: Ranks) -> list[torch.optim.Optimizer]:
    rate, decay = resolved(config.learning_rate), resolved(config.weight_decay)
    embeddings = [module.weight for module in model.modules() if isinstance(module, nn.Embedding)]
    matrices = [p for p in model.parameters() if p.ndim == 2 and all(p is not weight for weight in embeddings)]
    vectors = [p for p in model.parameters() if p.ndim < 2]

    decayed: Group = {"params": matrices, "weight_decay": decay}
    if config.optimizer == "sgd":
        return [torch.optim.SGD([decayed, {"params": embeddings + vectors}], rate)]
    if config.optimizer == "adadelta":
        return [torch.optim.Adadelta([decayed, {"params": embeddings + vectors}], rate, rho=0.95, eps=1e-6)]
    # AdamW multiplies the decay by the rate, so this shrinks embeddings as fast as matrices.
    fast: Group = {"params": embeddings, "lr": EMBEDDING_RATE * rate, "weight_decay": decay / EMBEDDING_RATE}
    groups = [fast, {"params": vectors}]
    if config.optimizer == "adamw":
        groups.append(decayed)
    adamw = torch.optim.AdamW(groups, rate, betas=BETAS[config.optimizer], weight_decay=0, fused=True)
    return [adamw] if config.optimizer == "adamw" else [adamw, Muon(matrices, rate, decay, dtype, ranks)]
