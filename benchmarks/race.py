"""Times the way from raw Multi30k text to a saved model of 35 BLEU, for s2s and for Eole, the fastest peer to train.

Both anneal their rate over a budget. A side that falls short of 35 on the test set, greedy, starts again with a
quarter more, and only its successful run counts. Run nothing beside it. The last line is JSON.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import S2S, Corpus, argument_parser, in_turns, run, write_tokenized
from trainers import EOLE, eole_config

from s2s_cli.evaluation.metrics import Scorer
from s2s_cli.lines import read_lines
from s2s_cli.text.tokenizer import SPACE_MARK

GOAL = 35
FIRST_SECONDS, FIRST_EOLE_STEPS = 24, 1700
EOLE_VOCABULARY = 4000

Attempt = Callable[[int], tuple[float, float]]  # from a budget to the seconds taken and the BLEU reached


def ours(corpus: Corpus, folder: Path, seconds: int) -> tuple[float, float]:
    began = time.perf_counter()
    run([*S2S, *corpus.train_arguments(folder / "s2s", {"training.time": f"{seconds}s"}), "--restart"])
    taken = time.perf_counter() - began
    return taken, json.loads(run([*S2S, "eval", "--model", folder / "s2s", "--json"]).splitlines()[-1])["bleu"]


def eole(corpus: Corpus, folder: Path, steps: int) -> tuple[float, float]:
    """A small model with a shallow decoder, like the one that s2s chooses, and a schedule that fits the steps."""
    shape = {"architecture": "transformer", "hidden_size": 128, "heads": 4, "transformer_ff": 512}
    shape |= {"encoder": {"layers": 3}, "decoder": {"layers": 2}}
    shape |= {
        "embeddings": {"word_vec_size": 128, "position_encoding_type": "Rotary"},
        "rope_config": {"rotary_interleave": False},
    }
    schedule = {"train_steps": steps, "warmup_steps": steps // 10, "decay_method": "cosine", "learning_rate": 0.004}
    trained = folder / f"eole-{time.time_ns()}"
    config = eole_config(shape, "mixed", folder, batch_size=1500, dropout=[0.0], model_path=str(trained), **schedule)
    (folder / "eole.yaml").write_text(json.dumps(config))

    began = time.perf_counter()
    splits = corpus.splits()
    write_tokenized(splits, folder, EOLE_VOCABULARY)
    run([*EOLE, "train", "--config", folder / "eole.yaml"])
    taken = time.perf_counter() - began

    files = ["--model_path", trained, "--src", folder / "test.src", "--output", folder / "test.out"]
    run([*EOLE, "predict", *files, "--beam_size", 1, "--self_attn_backend", "pytorch"])
    lines = [line.replace(" ", "").replace(SPACE_MARK, " ") for line in read_lines(folder / "test.out")]
    return taken, Scorer([[pair.target for pair in splits.test]], "13a").bleu(lines)


class Runner:
    """Remembers the budget that sufficed, for the next round."""

    def __init__(self, attempt: Attempt, budget: int) -> None:
        self.attempt, self.budget, self.bleu = attempt, budget, 0.0

    def __call__(self) -> float:
        while True:
            seconds, self.bleu = self.attempt(self.budget)
            print(f"  a budget of {self.budget} gave {self.bleu:.1f} BLEU in {seconds:.0f} s", file=sys.stderr)
            if self.bleu >= GOAL:
                return seconds
            self.budget += self.budget // 4


if __name__ == "__main__":
    options = argument_parser(__doc__).parse_args()
    corpus = Corpus("multi30k", options.corpora)
    with tempfile.TemporaryDirectory() as name:
        runners = {
            "s2s": Runner(partial(ours, corpus, Path(name)), FIRST_SECONDS),
            "eole": Runner(partial(eole, corpus, Path(name)), FIRST_EOLE_STEPS),
        }
        seconds = in_turns(runners, options.rounds)
    sides = {name: {"seconds": round(seconds[name], 1), "bleu": round(each.bleu, 1)} for name, each in runners.items()}
    print(json.dumps({"ratio": round(seconds["eole"] / seconds["s2s"], 2), **sides}))
