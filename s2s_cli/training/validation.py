"""Loss and BLEU on the validation set."""

from typing import Any, NamedTuple

from s2s_cli.decoding.engine import Engine
from s2s_cli.decoding.onnx_engine import OnnxEngine
from s2s_cli.decoding.torch_engine import TorchEngine
from s2s_cli.decoding.translator import Translator
from s2s_cli.evaluation.metrics import Scorer
from s2s_cli.models.base import Model
from s2s_cli.models.hardware import Hardware
from s2s_cli.storage.model_folder import ModelFolder
from s2s_cli.training.batches import Ids
from s2s_cli.training.loss import negative_log_likelihood
from s2s_cli.training.preparation import Prepared
from s2s_cli.training.ranks import Ranks

SAMPLES = 3
CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 512, 2048
# Validating a token costs at most about as much as training on this many. Saving counts as a few more tokens.
RELATIVE_COST = 1.5
SAVING_TOKENS = 3000
GPU_COST = 15  # times that: a GPU trains many times as fast, but searches and saves at the host's pace


class Validation(NamedTuple):
    loss: float
    bleu: float
    samples: list[tuple[str, str]]  # source and translation


class Validator:
    """Each rank takes a share of the pairs, and all get the whole result."""

    def __init__(self, model: Model, folder: ModelFolder, data: Prepared, hardware: Hardware, ranks: Ranks) -> None:
        self._model, self._folder, self._hardware, self._ranks = model, folder, hardware, ranks
        self._on_cpu = hardware.device.type == "cpu"
        self._examples, self._tokens = data.valid.epoch([0]), data.valid.tokens
        self._sources, references = zip(*data.facts.valid_pairs, strict=True)
        self._scorer = Scorer([references], folder.description.bleu_tokenizer)

    @property
    def cost_in_tokens(self) -> float:
        """Counted and not timed, so that a run of so many steps always validates at the same ones."""
        return (RELATIVE_COST * self._tokens + SAVING_TOKENS) * (1 if self._on_cpu else GPU_COST)

    def run(self) -> Validation:
        own = slice(self._ranks.rank, None, self._ranks.size)
        batches = self._examples.plan([0], CPU_BATCH_TOKENS if self._on_cpu else GPU_BATCH_TOKENS)
        self._model.eval()
        # No rank gets past this sum before the leader, and so before the graphs are saved.
        (loss,) = self._ranks.sum([sum(map(self._loss, batches[own]))])
        translator = Translator(self._folder, self._engine())
        shares = self._ranks.gather(translator.translate(self._sources[own]))
        self._model.train()
        translations = [shares[row % len(shares)][row // len(shares)] for row in range(len(self._sources))]
        samples = list(zip(self._sources[:SAMPLES], translations, strict=False))
        return Validation(loss / self._tokens, self._scorer.bleu(translations), samples)

    def _engine(self) -> Engine[Any]:
        """On a CPU, the one that users will translate with, which is several times as fast as torch."""
        if not self._on_cpu:
            return TorchEngine(self._model, self._hardware)
        weights = {name: weight.numpy() for name, weight in self._model.state_dict().items()}
        return OnnxEngine(self._folder, "int8", self._hardware.threads, weights)

    def _loss(self, rows: Ids) -> float:
        with self._hardware.autocast():
            return float(negative_log_likelihood(self._model, self._examples.batch(rows)))
