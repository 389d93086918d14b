"""What int8 changes: BLEU on a run's validation and test sets, and the lines that depend on their batch.

    python benchmarks/int8.py RUN [RUN ...]

It prints one JSON line for each run.
"""

import json
import sys
from pathlib import Path

from s2s_cli.decoding.translator import Translator
from s2s_cli.evaluation.metrics import Scorer
from s2s_cli.lines import read_aligned
from s2s_cli.storage.run_folder import RunFolder

for run in (RunFolder(Path(name)) for name in sys.argv[1:]):
    valid, test = (read_aligned(run.held_out_files(name)) for name in ("valid", "test"))
    sources, references = valid[0] + test[0], valid[1] + test[1]
    int8, fp32 = (Translator.load(run.model, precision=each) for each in ("int8", "fp32"))
    scorer, batched = Scorer([references], int8.description.bleu_tokenizer), int8.translate(sources)
    alone = [int8.translate([line])[0] for line in test[0]]
    figures = {
        "run": run.path.name,
        "int8_bleu": round(scorer.bleu(batched), 2),
        "fp32_bleu": round(scorer.bleu(fp32.translate(sources)), 2),
        "same_alone": sum(map(str.__eq__, alone, batched[-len(alone) :], strict=True)) / len(alone),
    }
    print(json.dumps(figures))
