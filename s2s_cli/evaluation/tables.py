"""What `s2s eval` prints."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from s2s_cli.evaluation.evaluate import System
from s2s_cli.evaluation.metrics import TITLES, Estimate, Scorer

SIGNIFICANT = 0.05


def results(scorer: Scorer, systems: Sequence[System], as_json: bool) -> str:
    """The scores of one system, or a comparison of several with the first."""
    comparison = scorer.compare([system[:2] for system in systems]) if len(systems) > 1 else None
    if comparison and not as_json:
        return _table([system.name for system in systems], comparison, scorer)
    scores = scorer.scores(systems[-1 if systems[-1].is_ensemble else 0].translations)
    if as_json:
        fields = {key: value for key, value in asdict(scores).items() if value is not None}
        if comparison:
            fields["systems"] = [
                {"name": system.name, **{metric: each._asdict() for metric, each in row.items()}}
                for system, row in zip(systems, comparison, strict=True)
            ]
        return json.dumps(fields)
    lines = [
        f"{TITLES[key]:6} {getattr(scores, key):6.2f}  {signature}" for key, signature in scorer.signatures().items()
    ]
    exact = f"Exact  {scores.exact_matches / scores.sentences:6.1%}  {scores.exact_matches} of {scores.sentences}"
    return "\n".join([*lines, exact])


def _table(names: Sequence[str], comparison: Sequence[dict[str, Estimate]], scorer: Scorer) -> str:
    rows = [["System", *(TITLES[key] for key in comparison[0])]]
    rows += [[name, *map(_cell, row.values())] for name, row in zip(names, comparison, strict=True)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["   ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
    legend = f"± is a 95% confidence interval. p is by paired bootstrap against the first; * is p < {SIGNIFICANT}."
    return "\n".join([*lines, "", legend, *(f"{TITLES[key]}: {each}" for key, each in scorer.signatures().items())])


def _cell(estimate: Estimate) -> str:
    score, interval, p = estimate
    return f"{score:5.2f} ± {interval:.2f}" + ("" if p is None else f"  p={p:.3f}{'*' * (p < SIGNIFICANT)}")
