"""Compares a parent model, the same fine-tuned on a file of pairs, and a model trained on that file alone.

    python benchmarks/fine_tuning.py PARENT_RUN FILE TIME

The file's last tenth is the test set. Run nothing beside it. It prints one JSON line.
"""

import json
import sys
import tempfile
from pathlib import Path

from s2s_cli import Translator, evaluate, train
from s2s_cli.corpus.languages import Languages
from s2s_cli.corpus.reading import held_out_pairs, read_corpus
from s2s_cli.corpus.rows import Request

_, parent, file, time = sys.argv
model = Translator.load(parent).description
pairs = held_out_pairs(read_corpus([Path(file)], Request(Languages(model.source_lang, model.target_lang))), file)
known, unseen = pairs[: len(pairs) * 9 // 10], pairs[len(pairs) * 9 // 10 :]
with tempfile.TemporaryDirectory() as name:
    folder, data = Path(name), {"source_lang": model.source_lang, "target_lang": model.target_lang, "train": "t.tsv"}
    (folder / "t.tsv").write_text("".join(f"{source}\t{target}\n" for source, target in known), encoding="utf-8")
    (folder / "c.yaml").write_text(json.dumps({"data": data, "training": {"time": time}}))
    runs = {
        "parent": parent,
        "from_scratch": train(folder / "c.yaml", folder / "scratch"),
        "fine_tuned": train(folder / "c.yaml", folder / "tuned", settings={"training.init_from": parent}),
    }
    scores = {name: evaluate(run, *zip(*unseen, strict=True), beam=5) for name, run in runs.items()}
print(json.dumps({name: {"bleu": round(each.bleu, 1), "chrf": round(each.chrf, 1)} for name, each in scores.items()}))
