"""Times translation with the recurrent models beside the peers that have them: whole processes, greedy.

No peer can load our weights, so each side trains its own model of bench-train's sizes for a few steps. Their
translations differ in length, and the figure is therefore output tokens a second. The peers read and write tokens,
and s2s text. Run nothing beside it. The last line is JSON.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import COMMON_SETTINGS, PEER_PYTHON, S2S, Corpus, argument_parser, fastest, in_turns, run, write_tokenized
from trainers import EOLE, eole_config, eole_model, marian
from training import MODELS

from s2s_cli.cores import allowed_cores
from s2s_cli.lines import read_lines
from s2s_cli.storage.model_folder import ModelFolder

SENTENCES = 5000
STEPS, BATCH_TOKENS = 150, 1000
LONGEST = 40  # tokens that a peer may write
MARIAN = "import sys, pymarian; open('out', 'w').write(pymarian.Translator(sys.argv[1]).translate(open('in').read()))"

Side = Callable[[], float]


def rate(command: list[object], count: Callable[[str], int], **options: object) -> float:
    began = time.perf_counter()
    printed = run(command, **options)
    seconds = time.perf_counter() - began
    return count(printed) / seconds


def ours(architecture: str, corpus: Corpus, folder: Path) -> Side:
    settings = {"training.steps": STEPS, "training.batch_tokens": BATCH_TOKENS}
    run([*S2S, *corpus.train_arguments(folder / architecture, COMMON_SETTINGS | MODELS[architecture] | settings)])
    tokenizer = ModelFolder.open(folder / architecture / "model").tokenizers.target
    text = "\n".join(row.source for row in corpus.splits().train[:SENTENCES])
    command = [*S2S, "translate", "--model", folder / architecture]
    return partial(rate, command, lambda out: sum(map(len, tokenizer.encode(out.splitlines()))), input=text)


def peers(architecture: str, folder: Path) -> dict[str, Side]:
    def peer(*command: object) -> Side:
        return partial(rate, list(command), lambda _: len((folder / "out").read_bytes().split()), cwd=folder)

    model = folder / f"eole-{architecture}"
    training = {"train_steps": STEPS, "batch_size": BATCH_TOKENS, "model_path": str(model), "learning_rate": 0.003}
    (folder / "eole.yaml").write_text(json.dumps(eole_config(eole_model(architecture), "mixed", folder, **training)))
    run([*EOLE, "train", "--config", folder / "eole.yaml"])
    options = f"--src in --output out --beam_size 1 --max_length {LONGEST} --batch_type sents --batch_size 256"
    predict = [*EOLE, "predict", "--model_path", model, "--self_attn_backend", "pytorch", *options.split()]
    sides = {f"eole {dtype}": peer(*predict, "--compute_dtype", dtype) for dtype in ("fp32", "bf16")}
    if architecture == "attention":
        *script, options = marian(architecture, folder, BATCH_TOKENS // 2).command
        run([*script, f"{options} --after {STEPS}u --learn-rate 0.003 --model marian.npz"], cwd=folder)
        options = (
            f"--models marian.npz --vocabs marian.yml marian.yml --beam-size 1 --max-length-factor 2 --skip-cost "
            f"--cpu-threads {allowed_cores()} --mini-batch 64 --maxi-batch 100 --maxi-batch-sort src --quiet"
        )
        sides["marian"] = peer(PEER_PYTHON, "-c", MARIAN, options)
    return sides


if __name__ == "__main__":
    arguments = argument_parser(__doc__).parse_args()
    corpus, results = Corpus("multi30k", arguments.corpora), {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_tokenized(corpus.splits(), folder)
        (folder / "in").write_text("\n".join(read_lines(folder / "train.src")[:SENTENCES]) + "\n", encoding="utf-8")
        for architecture in ("attention", "framework1"):
            print(f"{architecture}, output tokens a second:", file=sys.stderr)
            sides = peers(architecture, folder)
            rival = fastest(once := in_turns(sides, 1))
            medians = in_turns({"s2s": ours(architecture, corpus, folder), rival: sides[rival]}, arguments.rounds)
            speeds = {side: round(speed) for side, speed in (once | medians).items()}
            ratio = speeds["s2s"] / max(speeds[side] for side in sides)
            results[architecture] = {"ratio": round(ratio, 2), "tokens_per_second": speeds}
    print(json.dumps({"ratio": min(each["ratio"] for each in results.values()), **results}))
