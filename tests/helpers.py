"""What several test files share: tiny models, a tiny task, and the command line."""

import io
import json
import random
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest
import safetensors.numpy
import torch

from s2s_cli.cli.app import main
from s2s_cli.config.schema import ONLY_FOR, DataConfig, ModelConfig
from s2s_cli.corpus.splits import read_rows
from s2s_cli.decoding.torch_engine import TorchEngine
from s2s_cli.models import build_model
from s2s_cli.models.hardware import Hardware
from s2s_cli.storage.model_folder import Description, ModelFolder, describe_tokenizers
from s2s_cli.storage.run_folder import RunFolder
from s2s_cli.text.tokenizer import Lexicon, Tokenizers

ROOT = Path(__file__).parent.parent
FRAMEWORKS = ["framework1", "framework2"]
ARCHITECTURES = [*FRAMEWORKS, "attention", "transformer"]
CELLS = ["rnn", "lstm", "gru", "cho"]
NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
S2S = [sys.executable, "-m", "s2s_cli"]

LETTERS = Tokenizers(Lexicon("char", "abcdefgh"), Lexicon("char", "ABCDEFGHIJ"))


def model_config(type="framework2", **settings):
    """A tiny model. Settings that its type does not have are left out, so that one test can cover all types."""
    sizes = {"hidden_size": 12 if type == "transformer" else 7, "embedding_size": 5, "maxout_size": 3, "layers": 1}
    sizes |= {"decoder_layers": 2, "heads": 3, "feed_forward_size": 9, "dropout": 0, "word_dropout": 0}
    own = {key: value for key, value in (sizes | settings).items() if type in ONLY_FOR.get(key, [type])}
    return ModelConfig(type=type, **own)


def folder_of(config, path, tokenizers=LETTERS, **fields):
    description = Description("x", "y", "13a", 2.0, 200, config.model_dump(), describe_tokenizers(tokenizers))
    return ModelFolder(path, replace(description, **fields), tokenizers)


def engine_of(model):
    return TorchEngine(model, Hardware(torch.device("cpu"), bf16=False))


def random_model(config, tokenizers=LETTERS):
    """Every weight is random and large, biases and gains too, so that a missing term shows."""
    torch.manual_seed(0)
    model = build_model(config, tokenizers).eval()
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return model


DIGITS = dict(zip("一二三四五六", ["one", "two", "three", "four", "five", "six"], strict=True))
TINY_CONFIG = """\
data: {source_lang: zh, target_lang: en, train: train.tsv, drop_duplicates: false}
model: {type: framework1, hidden_size: 48, dropout: 0.1, word_dropout: 0.02}
training: {steps: 12, batch_tokens: 300, validate_every: 4, warmup_steps: 5, learning_rate: 0.01,
  device: cpu, devices: 1, threads: 1}
"""


def write_task(folder, pairs=300):
    """Digits, to be named in reverse order. Returns the config's path."""
    rng = random.Random(0)
    sources = ["".join(rng.choices(list(DIGITS), k=rng.randint(1, 4))) for _ in range(pairs)]
    rows = [f"{source}\t{' '.join(DIGITS[digit] for digit in reversed(source))}\n" for source in sources]
    (folder / "train.tsv").write_text("".join(rows), encoding="utf-8")
    (folder / "tiny.yaml").write_text(TINY_CONFIG)
    return folder / "tiny.yaml"


class Result(NamedTuple):
    code: int
    out: str
    err: str


def s2s(*arguments, stdin=b""):
    """Run the real entry point in this process, which spares each test an import of torch."""
    data = stdin.encode() if isinstance(stdin, str) else stdin
    with (
        mock.patch.object(sys, "argv", ["s2s", *map(str, arguments)]),
        mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(data))),
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as err,
    ):
        try:
            main()
        except SystemExit as exit:
            return Result(exit.code or 0, out.getvalue(), err.getvalue())
    raise AssertionError("the command did not exit")


def ok(*arguments, **options):
    result = s2s(*arguments, **options)
    assert result.code == 0, result.err
    return result


def refused(*arguments, **options):
    """The message of a command that must end as a user's mistake."""
    result = s2s(*arguments, **options)
    assert result.code == 2, result.err
    return result.err


def sets(*settings):
    return [part for setting in settings for part in ("--set", setting)]


def process(*arguments, **options):
    return subprocess.run([*S2S, *map(str, arguments)], capture_output=True, timeout=120, **options)


def snapshot(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def outcome(run):
    """The saved model, and the weights and optimiser state at the last step, as bytes."""
    last = safetensors.numpy.load_file(RunFolder(Path(run)).checkpoint_files()[0])
    return (Path(run) / "model/weights.safetensors").read_bytes(), {key: last[key].tobytes() for key in last}


def weights(run):
    return safetensors.numpy.load_file(Path(run) / "model/weights.safetensors")


def events(run, kind):
    records = map(json.loads, (Path(run) / "log.jsonl").read_text(encoding="utf-8").splitlines())
    return [record for record in records if record["event"] == kind]


def data_config(train, **settings):
    return DataConfig(**{"source_lang": "de", "target_lang": "en", "train": train, **settings})


def read(train, **settings):
    """A corpus's pairs. An entry that is skipped is given as its fault."""
    data = data_config(train, **settings)
    return [row.fault or row[:2] for row in read_rows(data.train, data)]
