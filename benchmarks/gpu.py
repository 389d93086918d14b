"""Times training on a GPU beside Eole, as training.py does on a CPU. The last line is JSON."""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import COMMON_SETTINGS, PEER_PYTHON, Corpus, argument_parser, in_turns, write_tokenized
from trainers import EOLE_SPEED, Trainer, eole_config, eole_model
from training import MODELS, ours, speed

CASES = {name: (name, 3000) for name in MODELS} | {"large-batches": ("transformer", 16_000)}
# Like s2s, it is spared cuDNN's attention, which is compiled anew for each shape.
EOLE = "import torch; torch.backends.cuda.enable_cudnn_sdp(False); from eole.bin.main import main; main()"


def eole(architecture: str, batch_tokens: int, precision: str, folder: Path) -> Trainer:
    on_gpu = {"world_size": 1, "gpu_ranks": [0], "num_workers": 4, "batch_size": batch_tokens}
    config = eole_config(eole_model(architecture), precision, folder, **on_gpu) | {"report_every": 100}
    file = folder / f"eole-{precision}.yaml"
    file.write_text(json.dumps(config))
    return Trainer(f"eole {precision}", [PEER_PYTHON, "-c", EOLE, "train", "--config", file], EOLE_SPEED)


def compare(case: str, corpus: Corpus, folder: Path, rounds: int) -> dict[str, object]:
    architecture, batch_tokens = CASES[case]
    own = {"training.join": 0, "training.device": "cuda", "training.batch_tokens": batch_tokens}
    trainers = [ours("s2s", corpus, folder / case, COMMON_SETTINGS | MODELS[architecture] | own, {})]
    trainers += [eole(architecture, batch_tokens, precision, folder) for precision in ("bf16", "mixed")]
    medians = in_turns({each.name: partial(speed, each, folder, {}, 1) for each in trainers}, rounds)
    theirs = [figure for name, figure in medians.items() if name != "s2s"]
    return {
        "ratio": round(medians["s2s"] / max(theirs), 2),
        "tokens_per_second": {name: round(figure) for name, figure in medians.items()},
    }


if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("--case", choices=CASES, action="append", help="by default, all")
    options = parser.parse_args()
    corpus, results = Corpus("multi30k", options.corpora), {}
    with tempfile.TemporaryDirectory() as name:
        write_tokenized(corpus.splits(), Path(name))
        for case in options.case or CASES:
            print(f"{case}, target tokens a second:", file=sys.stderr)
            results[case] = compare(case, corpus, Path(name), options.rounds)
    print(json.dumps({"ratio": next(iter(results.values()))["ratio"], **results}))
