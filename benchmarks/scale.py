"""Times the way to the first update, new and resumed, on Kyoto and on ten times as many pairs made from its own.

Run nothing beside it. The last line is JSON.
"""

import json
import random
import tempfile
from pathlib import Path

from harness import S2S, Corpus, argument_parser, watched

TIMES = 10
MODEL = {"model.hidden_size": 256, "training.join": 0.2, "training.time": None}


def write_recombined(corpus: Corpus, path: Path) -> None:
    """Each pair joins the first halves of one real pair's sides to the second halves of another's."""
    rows, rng = corpus.splits().train, random.Random(0)
    with path.open("w", encoding="utf-8") as file:
        for _ in range(TIMES * 290_000):
            sides = zip(rng.choice(rows)[:2], rng.choice(rows)[:2], strict=True)
            print(
                *(first[: len(first) // 2] + second[len(second) // 2 :] for first, second in sides), sep="\t", file=file
            )


def measure(corpus: Corpus, run: Path, **settings: object) -> dict[str, float]:
    def until_step(step: int) -> tuple[float, float]:
        result = watched([*S2S, *corpus.train_arguments(run, MODEL | settings | {"training.steps": step})])
        return next(seconds for seconds, line in result.lines if line.startswith(f"step {step} ")), result.peak_gb

    (new, peak), (resumed, _) = until_step(1), until_step(2)
    return {"first_update_seconds": round(new, 1), "on_resuming": round(resumed, 1), "peak_gb": peak}


if __name__ == "__main__":
    kyoto = Corpus("kyoto-ja-en", argument_parser(__doc__, rounds=False).parse_args().corpora)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print(json.dumps(results := {"kyoto": measure(kyoto, folder / "small")}), flush=True)
        write_recombined(kyoto, folder / "large.tsv")
        results["tenfold"] = measure(kyoto, folder / "large", **{"data.train": str(folder / "large.tsv")})
    print(json.dumps(results))
