"""Checkpoints: weights, optimiser state and progress, in one safetensors file."""

import json
import logging
import zlib
from collections.abc import Mapping
from dataclasses import asdict

import safetensors.torch
from torch import Tensor, nn

from s2s_cli.errors import UserError
from s2s_cli.storage.atomic import write_atomically
from s2s_cli.storage.run_folder import RunFolder
from s2s_cli.training.optimizer import Optimizer
from s2s_cli.training.schedule import Progress

log = logging.getLogger(__name__)

KEPT = 2


def save_checkpoint(run: RunFolder, model: nn.Module, optimizer: Optimizer, progress: Progress) -> None:
    parts = {"model": model.state_dict(), "optimizer": optimizer.state()}
    tensors = {f"{part}/{name}": tensor for part, named in parts.items() for name, tensor in named.items()}
    metadata = {"progress": json.dumps(asdict(progress)), "crc32": _checksum(tensors)}
    file = run.checkpoint_file(progress.step)
    write_atomically(file, safetensors.torch.save(tensors, metadata))
    files = run.checkpoint_files()
    kept = files[files.index(file) :][:KEPT]  # any later ones were damaged
    for old in set(files) - set(kept):
        old.unlink()


def load_checkpoint(run: RunFolder, model: nn.Module, optimizer: Optimizer) -> Progress:
    """Restore the newest checkpoint that is whole."""
    for file in run.checkpoint_files():
        try:
            with safetensors.safe_open(file, "pt") as checkpoint:
                progress = Progress(**json.loads(checkpoint.metadata()["progress"]))
                tensors = {key: checkpoint.get_tensor(key) for key in checkpoint.offset_keys()}
                if checkpoint.metadata().get("crc32") not in (None, _checksum(tensors)):  # format 1 has none
                    raise ValueError("its checksum is wrong")
        except (safetensors.SafetensorError, OSError, ValueError, TypeError, KeyError) as error:
            log.info(f"{file} is damaged ({error}); trying the previous checkpoint.")
            continue
        weights, state = (
            {key.removeprefix(part): tensor for key, tensor in tensors.items() if key.startswith(part)}
            for part in ("model/", "optimizer/")
        )
        model.load_state_dict(weights)
        optimizer.load_state(state)
        log.info(f"Resuming from step {progress.step:,}.")
        return progress
    raise UserError(f"{run.checkpoints} has no whole checkpoint to resume from. Pass --restart to start again.")


def _checksum(tensors: Mapping[str, Tensor]) -> str:
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].cpu().contiguous().numpy().data, zlib.crc32(name.encode(), checksum))
    return str(checksum)
