"""Times translation beside CTranslate2: the same Transformer weights in int8, from text to text, once loaded.

It trains the models first, and keeps them in runs/. Run nothing beside it. The last line is JSON.
"""

import json
import sys
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness import COMMON_SETTINGS, HERE, PEER_PYTHON, TRANSFORMER, Corpus, argument_parser, fastest, in_turns, run
from peak import int8_peak, operations

from s2s_cli.cores import allowed_cores
from s2s_cli.decoding.translator import Translator
from s2s_cli.storage.run_folder import RunFolder

PEER = [PEER_PYTHON, HERE / "peers/ctranslate.py"]
TRAINING_STEPS = {"multi30k": 350, "kyoto-ja-en": 400}
# CTranslate2 cannot add position marks beside rotary positions, so these models have marks of size zero.
WITHOUT_MARKS = (
    "from s2s_cli.models import transformer; transformer.MARK_SIZE = 0.0; from s2s_cli.cli.app import main; main()"
)


class Case(NamedTuple):
    corpus: str
    sentences: int
    beam: int = 1
    one_at_a_time: bool = False
    shortest: int = 1  # source, in characters


CASES = {
    "greedy": Case("multi30k", 5000),
    "beam5": Case("multi30k", 5000, beam=5),
    "one_at_a_time": Case("multi30k", 500, one_at_a_time=True),
    "long": Case("kyoto-ja-en", 1000, shortest=50),
}


class PeerSettings(NamedTuple):
    workers: int
    threads: int
    batch_tokens: int


def peer_candidates(case: Case) -> list[PeerSettings]:
    cores = allowed_cores()
    if case.one_at_a_time:
        return [PeerSettings(1, threads, 0) for threads in {1, cores}]
    return [PeerSettings(cores, 1, tokens) for tokens in (256, 512, 1024, 2048)]


def prepare_models(corpus: Corpus, name: str) -> tuple[Path, Path]:
    folder = RunFolder(Path("runs", f"bench-translate-{name}"))
    settings = COMMON_SETTINGS | TRANSFORMER | {"training.steps": TRAINING_STEPS[name]}
    run([sys.executable, "-c", WITHOUT_MARKS, *corpus.train_arguments(folder.path, settings)])
    run([*PEER, "convert", folder.model, folder.path / "ctranslate2"])
    return folder.model, folder.path / "ctranslate2"


def compare(case: Case, sources: list[str], model: Path, converted: Path, rounds: int) -> dict[str, object]:
    lines = [line for line in dict.fromkeys(sources) if case.shortest <= len(line) <= 200][: case.sentences]
    translator, outputs = Translator.load(model), {}
    translate = partial(translator.translate, beam=case.beam, whole_lines=True)  # as the peer is given them
    translate(lines[:50])

    def ours() -> float:
        batches = [[line] for line in lines] if case.one_at_a_time else [lines]
        began = time.perf_counter()
        outputs["s2s"] = [text for batch in batches for text in translate(batch)]
        return len(lines) / (time.perf_counter() - began)

    def theirs(settings: PeerSettings, lines: list[str]) -> float:
        command = [*PEER, "time", model, converted, json.dumps(settings._asdict() | {"beam": case.beam})]
        printed = run(command, input="\n".join(lines))
        result = json.loads(printed.splitlines()[-1])
        outputs["ctranslate2"] = result["translations"]
        return len(lines) / result["seconds"]

    trial = lines[: len(lines) // (2 + case.beam)]
    best = fastest(in_turns({each: partial(theirs, each, trial) for each in peer_candidates(case)}, 1))
    speeds = in_turns({"s2s": ours, "ctranslate2": partial(theirs, best, lines)}, rounds)
    tokens = [
        sum(map(len, translator.folder.tokenizers.target.encode(side))) / len(lines) for side in (lines, outputs["s2s"])
    ]
    return {
        "ratio": round(speeds["s2s"] / speeds["ctranslate2"], 2),
        "sentences_per_second": {side: round(speed) for side, speed in speeds.items()},
        "gops": round(operations(tokens[0], (tokens[1] + 1) * case.beam) * speeds["s2s"] / 1e9),
        "words": {side: sum(len(line.split()) for line in output) for side, output in outputs.items()},
        "same_lines": round(sum(map(str.__eq__, *outputs.values(), strict=True)) / len(lines), 3),
        "peer_settings": best._asdict(),
    }


if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("--case", choices=CASES, action="append", help="by default, all those on Multi30k")
    options = parser.parse_args()
    names = options.case or [name for name, case in CASES.items() if case.corpus == "multi30k"]
    results = {}
    for corpus_name in dict.fromkeys(CASES[name].corpus for name in names):
        corpus = Corpus(corpus_name, options.corpora)
        models, sources = prepare_models(corpus, corpus_name), [pair.source for pair in corpus.splits().train]
        for name in (name for name in names if CASES[name].corpus == corpus_name):
            print(f"{name}, sentences a second:", file=sys.stderr)
            results[name] = compare(CASES[name], sources, *models, options.rounds)
    print(json.dumps({"ratio": results[names[0]]["ratio"], "peak_gops": round(int8_peak() / 1e9), **results}))
