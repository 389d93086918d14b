"""Times training beside the peers, in target tokens a second: the same text, vocabulary, sizes and batches.

s2s runs with its default, sampled softmax, and with the exact one that the peers compute.
Every peer runs once, and the fastest then takes turns with s2s. The ratio is to the highest figure of any peer.
Run nothing beside it. The last line is JSON.
"""

import json
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from harness import (
    COMMON_SETTINGS,
    S2S,
    TRANSFORMER,
    Corpus,
    argument_parser,
    fastest,
    in_turns,
    run,
    write_tokenized,
)
from peak import bf16_peak, operations
from trainers import ATTENTION_WIDTH, FRAMEWORK1_WIDTH, Trainer, peers

MODELS = {
    "transformer": TRANSFORMER,
    "attention": {"model.type": "attention", "model.hidden_size": ATTENTION_WIDTH},
    "framework1": {
        "model.type": "framework1",
        "model.hidden_size": FRAMEWORK1_WIDTH,
        "model.embedding_size": FRAMEWORK1_WIDTH,
    },
}
ONLY_AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
CASES = {name: (name, {}) for name in MODELS} | {"avx2": ("transformer", ONLY_AVX2)}
EXACT = "s2s, exact softmax"
OURS = {"s2s": {}, EXACT: {"training.softmax_share": 1}}
TIMED_SECONDS = 9  # at least, after a trainer's first report, which is left out


def speed(trainer: Trainer, folder: Path, limits: dict[str, str], tokens_per_sentence: float) -> float:
    """Starts the trainer, reads its own reports, and stops it."""
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    command, lines, reports = [str(part) for part in trainer.command], [], []
    with subprocess.Popen(command, cwd=folder, env=os.environ | limits, start_new_session=True, **output) as process:
        try:
            for line in process.stdout:
                lines.append(line)
                if match := re.search(trainer.speed, line):
                    reports.append((time.monotonic(), float(match[1].replace(",", ""))))
                    if reports[-1][0] - reports[0][0] > TIMED_SECONDS:
                        scale = tokens_per_sentence if trainer.counts_sentences else 1
                        return scale * statistics.harmonic_mean([report for _, report in reports[1:]])
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    sys.exit(f"{''.join(lines[-30:])}\n{trainer.name} ended early.")


def ours(name: str, corpus: Corpus, folder: Path, settings: dict[str, object], limits: dict[str, str]) -> Trainer:
    """It resumes after one step, since a new run shares the cores with its export, and start-up is timed for nobody."""
    first, later = (corpus.train_arguments(folder, settings | {"training.steps": steps}) for steps in (1, 100_000))
    run([*S2S, *first], env=os.environ | limits)
    return Trainer(name, [*S2S, *later], r"([\d,]+) tokens/s")


def compare(case: str, corpus: Corpus, folder: Path, tokens_per_sentence: float, rounds: int) -> dict[str, object]:
    architecture, limits = CASES[case]
    settings = COMMON_SETTINGS | MODELS[architecture] | {"training.join": 0}
    trainers = [ours(name, corpus, folder / f"{case} {name}", settings | own, limits) for name, own in OURS.items()]
    trainers += peers(architecture, not limits, folder)
    sides = {each.name: partial(speed, each, folder, limits, tokens_per_sentence) for each in trainers}

    once = in_turns({name: side for name, side in sides.items() if name not in OURS}, 1)
    rival = fastest(once)
    medians = in_turns({name: sides[name] for name in (*OURS, rival)}, rounds)
    theirs = once | {rival: max(once[rival], medians[rival])}
    return {
        "ratio": round(medians["s2s"] / max(theirs.values()), 2),
        "ratio_with_exact_softmax": round(medians[EXACT] / max(theirs.values()), 2),
        "fastest_peer": fastest(theirs),
        "tokens_per_second": {name: round(figure) for name, figure in (medians | theirs).items()},
    }


if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("--case", choices=CASES, action="append", help="by default, all")
    options = parser.parse_args()
    corpus, results = Corpus("multi30k", options.corpora), {}
    with tempfile.TemporaryDirectory() as name:
        tokens_per_sentence = write_tokenized(corpus.splits(), Path(name))
        for case in options.case or CASES:
            print(f"{case}, target tokens a second:", file=sys.stderr)
            results[case] = compare(case, corpus, Path(name), tokens_per_sentence, options.rounds)
    if "transformer" in results:
        # A Multi30k source has about as many tokens as its target.
        achieved = 3 * operations(1, 1) * results["transformer"]["tokens_per_second"][EXACT]
        results["transformer"] |= {"gflops": round(achieved / 1e9), "peak_gflops": round(bf16_peak() / 1e9)}
    print(json.dumps({"ratio": next(iter(results.values()))["ratio"], **results}))
