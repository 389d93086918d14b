"""What the initial weights from the corpus and the sampled softmax gain, in equal time, on the validation set.

    python benchmarks/shortcuts.py kyoto-ja-en 2m --corpora FOLDER

Run nothing beside it. The last line is JSON.
"""

import json
import sys
import tempfile
from pathlib import Path

from harness import S2S, Corpus, argument_parser, events, run

UNPRIMED = (
    "from s2s_cli.training import job; job.prime = job.start_as_copier = lambda *_: None; "
    "from s2s_cli.cli.app import main; main()"
)
VARIANTS = {
    "defaults": (S2S, {}),
    "exact_softmax": (S2S, {"training.softmax_share": 1}),
    "random_weights": ([sys.executable, "-c", UNPRIMED], {}),
}

if __name__ == "__main__":
    parser = argument_parser(__doc__, rounds=False)
    parser.add_argument("config", help="a name in configs/")
    parser.add_argument("time", help="training.time")
    options = parser.parse_args()
    corpus, results = Corpus(options.config, options.corpora), {}
    with tempfile.TemporaryDirectory() as folder:
        for name, (command, settings) in VARIANTS.items():
            trained = Path(folder, name)
            run([*command, *corpus.train_arguments(trained, settings | {"training.time": options.time})])
            last = events(trained, "valid")[-1]
            results[name] = {key: round(last[key], 2) for key in ("step", "loss", "bleu")}
    print(json.dumps(results))
