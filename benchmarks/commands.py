"""Times whole commands, from the start of the process to its end: the figures of docs/benchmarks.md.

    python benchmarks/commands.py RUN SOURCE_FILE [--all]

Run nothing beside it. It prints one JSON line.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path


def seconds(repeats: int, *arguments: object, stdin: bytes = b"") -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        command = [Path(sys.executable).with_name("s2s"), *map(str, arguments)]
        subprocess.run(command, input=stdin, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - began)
    return round(statistics.median(times), 3)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("source", type=Path, help="sentences to translate")
    parser.add_argument("--all", action="store_true", help="also time eval, score, vocab, inspect and train")
    options = parser.parse_args()
    folder, config = options.run, ("--config", options.run / "config.yaml")
    test = ("--source", folder / "data/test.source.txt", "--target", folder / "data/test.target.txt")
    lines = options.source.read_bytes().splitlines(keepends=True)
    translate, text = ("translate", "--model", options.run), b"".join(lines)
    figures = {
        "help_seconds": seconds(7, "--help"),
        "one_line_seconds": seconds(7, *translate, stdin=lines[0]),
        "greedy_lines_per_second": round(len(lines) / seconds(3, *translate, stdin=text)),
        "beam5_lines_per_second": round(len(lines) / seconds(1, *translate, "--beam", 5, stdin=text)),
    }
    if options.all:
        figures |= {
            "eval_seconds": seconds(3, "eval", "--model", folder),
            "score_seconds": seconds(3, "score", "--model", folder, *test),
            "vocab_seconds": seconds(1, "vocab", *config),
            "inspect_seconds": seconds(1, "inspect", *config),
            "finished_train_seconds": seconds(1, "train", *config, "--output", folder),
        }
    print(json.dumps(figures))
