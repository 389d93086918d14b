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
from s2s_cli.training.workers import Workers

SAMPLES = 3
BATCH_TOKENS = 1024
# Validating a token costs at most about as much as training on this many. Saving counts as a few more tokens.
RELATIVE_COST = 1.5
SAVING_TOKENS = 3000


class Validation(NamedTuple):
    loss: float
    bleu: float
    samples: list[tuple[str, str]]  # source and translation


class Validator:
    def __init__(self, model: Model, folder: ModelFolder, data: Prepared, hardware: Hardware, workers: Workers) -> None:
        self._model, self._hardware, self._workers = model, hardware, workers
        self._folder, self._examples = folder, data.valid
        self._sources = [pair.source for pair in data.valid_pairs]
        self._scorer = Scorer([[pair.target for pair in data.valid_pairs]], folder.description.bleu_tokenizer)

    @property
    def cost_in_tokens(self) -> float:
        """Counted and not timed, so that a run of so many steps always validates at the same ones."""
        return RELATIVE_COST * self._examples.tokens + SAVING_TOKENS

    def run(self) -> Validation:
        self._model.eval()
        loss = sum(self._workers.map(self._loss, self._examples.plan([0], BATCH_TOKENS)))
        translations = Translator(self._folder, self._engine()).translate(self._sources)
        self._model.train()
        samples = list(zip(self._sources[:SAMPLES], translations, strict=False))
        return Validation(loss / self._examples.tokens, self._scorer.bleu(translations), samples)

    def _engine(self) -> Engine[Any]:
        """On a CPU, the one that users will translate with, which is several times as fast as torch."""
        if self._hardware.device.type != "cpu" or not self._folder.has_graphs():
            return TorchEngine(self._model, self._hardware)
        weights = {name: weight.numpy() for name, weight in self._model.state_dict().items()}
        return OnnxEngine(self._folder, "int8", self._hardware.threads, weights)

    def _loss(self, rows: Ids) -> float:
        with self._hardware.autocast():
            return float(negative_log_likelihood(self._model, self._examples.batch(rows)))
