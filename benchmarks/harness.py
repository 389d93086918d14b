"""What the benchmarks share: the corpora, the models that both sides build, and taking turns."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from s2s_cli.config.loading import load_config
from s2s_cli.config.schema import TokenizerConfig
from s2s_cli.corpus.splits import Splits, load_splits
from s2s_cli.lines import read_lines
from s2s_cli.storage.run_folder import RunFolder
from s2s_cli.text.tokenizer import SPECIAL_TOKENS
from s2s_cli.text.vocabulary import build_tokenizers

HERE = Path(__file__).resolve().parent
CONFIGS = HERE.parent / "configs"
PEER_PYTHON = HERE.parent / ".peers/bin/python"
S2S = [sys.executable, "-m", "s2s_cli"]

VOCABULARY = 6000
BATCH_TOKENS = 3000
COMMON_SETTINGS = {
    "data.protect": False,  # its drills would be text that the peers do not get
    "tokenizer.joint": True,
    "tokenizer.vocab_size": VOCABULARY,
    "model.dropout": 0.1,
    "training.batch_tokens": BATCH_TOKENS,
    "training.time": None,
    "training.validate_every": 1000,
}
TRANSFORMER = {
    "model.type": "transformer",
    "model.layers": 3,
    "model.decoder_layers": 3,
    "model.hidden_size": 256,
    "model.heads": 4,
    "model.feed_forward_size": 1024,
}


def argument_parser(description: str, rounds: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--corpora", type=Path, help="a folder with a folder for each corpus, named as its config")
    if rounds:
        parser.add_argument("--rounds", type=int, default=3, help="how often each side is timed")
    return parser


class Corpus:
    """A config of configs/, with its files in `corpora` if that is given."""

    def __init__(self, name: str, corpora: Path | None) -> None:
        self.config = CONFIGS / f"{name}.yaml"
        self._location = [f"data.root={json.dumps(str(corpora.resolve() / name))}"] if corpora else []

    def splits(self) -> Splits:
        return load_splits(load_config(self.config, self._location).data)

    def train_arguments(self, run: Path, settings: Mapping[str, object]) -> list[object]:
        overrides = [*self._location, *(f"{key}={json.dumps(value)}" for key, value in settings.items())]
        return ["train", "--config", self.config, "--output", run, *(f"--set={each}" for each in overrides)]


def write_tokenized(splits: Splits, folder: Path, size: int = VOCABULARY) -> float:
    """Writes the text as s2s would split it, for the peers. Returns the mean length of a training target."""
    sides = {name: list(zip(*getattr(splits, name), strict=True))[:2] for name in ("train", "valid", "test")}
    tokenizer = build_tokenizers(TokenizerConfig(joint=True, vocab_size=size), *sides["train"]).target
    tokens, lengths = [tokenizer.token(number) for number in range(len(tokenizer))], {}
    tokens = [token.replace("\xa0", "_") for token in tokens]  # the peers would split at a no-break space
    (folder / "vocabulary.txt").write_text("\n".join(tokens[len(SPECIAL_TOKENS) :]) + "\n", encoding="utf-8")
    for name, texts in sides.items():
        for side, sentences in zip(("src", "tgt"), texts, strict=True):
            encoded = tokenizer.encode(sentences)
            text = "".join(" ".join(tokens[number] for number in ids) + "\n" for ids in encoded)
            (folder / f"{name}.{side}").write_text(text, encoding="utf-8")
            lengths[name, side] = statistics.fmean(map(len, encoded))
    return lengths["train", "tgt"] + 1


def run(command: Sequence[object], **options: Any) -> str:
    """All that a command prints. It is shown only if the command fails."""
    done = subprocess.run(
        [str(part) for part in command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    if done.returncode:
        sys.exit(f"{done.stdout[-3000:]}\nFailed: {' '.join(map(str, command))}")
    return done.stdout


class Watched(NamedTuple):
    seconds: float
    peak_gb: float
    lines: list[tuple[float, str]]  # of standard error, each with its time


def watched(command: Sequence[object], **options: Any) -> Watched:
    """Runs a command. Its memory is that of all its processes together, with shared pages counted once."""
    began, peak, ended = time.monotonic(), [0], threading.Event()

    def sample() -> None:
        while not ended.wait(1):
            family = [process.pid, *_status(process.pid, f"task/{process.pid}/children").split()]
            sizes = "".join(_status(pid, "smaps_rollup") for pid in family)
            peak[0] = max(peak[0], sum(map(int, re.findall(r"^Pss: *(\d+)", sizes, re.MULTILINE))))

    with subprocess.Popen([str(part) for part in command], stderr=subprocess.PIPE, text=True, **options) as process:
        threading.Thread(target=sample).start()
        lines = []
        for line in process.stderr:
            lines.append((time.monotonic() - began, line))
            print(f"{lines[-1][0]:7.1f}  {line}", end="", file=sys.stderr)
    ended.set()
    if process.returncode:
        sys.exit(f"Failed: {' '.join(map(str, command))}")
    return Watched(round(time.monotonic() - began, 1), round(peak[0] * 1024 / 1e9, 2), lines)


def _status(pid: object, name: str) -> str:
    """A file of /proc. That of a process which has ended counts as empty."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/{name}").read_text()
    return ""


def events(folder: Path, kind: str) -> list[dict[str, Any]]:
    return [event for event in map(json.loads, read_lines(RunFolder(folder).log)) if event["event"] == kind]


def fastest[T](speeds: Mapping[T, float]) -> T:
    return max(speeds, key=speeds.__getitem__)


def in_turns[T](sides: Mapping[T, Callable[[], float]], rounds: int) -> dict[T, float]:
    """Each side's median. They take turns, so that a busy spell of the machine falls on all alike."""
    figures: dict[T, list[float]] = {name: [] for name in sides}
    for _ in range(rounds):
        for name, measure in sides.items():
            figures[name].append(measure())
            print(f"  {name}: {figures[name][-1]:,.1f}", file=sys.stderr)
    return {name: statistics.median(own) for name, own in figures.items()}
