"""Trains with default settings for a fixed time and scores the test set: the figures of docs/benchmarks.md.

    python benchmarks/quality.py multi30k framework1 5m --root FOLDER

Run nothing beside it, since the budget is wall-clock time. It prints one JSON line, and needs Linux.
"""

import argparse
import json
import statistics
import subprocess
from pathlib import Path

from harness import CONFIGS, S2S, events, watched

from s2s_cli.evaluation.metrics import Scorer
from s2s_cli.lines import read_aligned
from s2s_cli.storage.model_folder import ModelFolder
from s2s_cli.storage.run_folder import RunFolder

LENGTH_GROUPS = 3


def train(options: argparse.Namespace, run: Path) -> dict[str, float]:
    settings = [f"model.type={options.type}", f"training.time={options.time}"]
    settings += [f"data.root={options.root}"] if options.root else []
    command = [*S2S, "train", "--config", CONFIGS / f"{options.config}.yaml", "--output", run, "--restart"]
    seconds, peak_gb, _ = watched([*command, *(f"--set={setting}" for setting in settings)])
    return {
        "seconds": seconds,
        "peak_gb": peak_gb,
        "validation_share": round(sum(event["duration"] for event in events(run, "valid")) / seconds, 3),
        "tokens_per_second": statistics.median(event["tokens_per_second"] for event in events(run, "train")),
    }


def score(run: Path, beam: int) -> dict[str, object]:
    output = run / f"test.beam{beam}.txt"
    command = [*S2S, "eval", "--model", run, "--beam", str(beam), "--output", output, "--json"]
    scores = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    folder = RunFolder(run)
    sources, references, translations = read_aligned([*folder.held_out_files("test"), output])
    scorer = Scorer([references], ModelFolder.open(folder.model).description.bleu_tokenizer)
    groups = scorer.by_length(sources, translations, LENGTH_GROUPS)
    by_length = {f"{shortest}-{longest}": round(bleu, 1) for shortest, _, longest, bleu in groups}
    return {
        "bleu": round(scores["bleu"], 2),
        "chrf": round(scores["chrf"], 2),
        "exact": scores["exact_matches"] / scores["sentences"],
        "bleu_by_source_characters": by_length,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("config", help="a name in configs/")
    parser.add_argument("type", help="model.type")
    parser.add_argument("time", help="training.time")
    parser.add_argument("--root", help="the corpus's folder, in place of the config's data.root")
    options = parser.parse_args()
    run = Path("runs", f"quality-{options.config}-{options.type}-{options.time}")
    print(json.dumps({"run": run.name, **train(options, run), "greedy": score(run, 1), "beam5": score(run, 5)}))
