"""Fills the template, which escapes all text."""

from collections.abc import Sequence
from pathlib import Path

import jinja2

from s2s_cli.corpus.languages import english_name
from s2s_cli.errors import UserError
from s2s_cli.report.charts import Chart, Line
from s2s_cli.report.findings import Findings
from s2s_cli.storage.atomic import write_atomically


def write_report(models: Sequence[Path], beam: int, output: Path) -> None:
    if output.exists() and output.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"--output {output} would overwrite a file that is no page. Name another.")
    runs = [Findings.of(model, beam) for model in models]

    def curves(kind: str, field: str) -> list[Line]:
        return [
            Line(number, [(event["seconds"] / 60, event[field]) for event in run.of_kind(kind)], faint=kind == "train")
            for number, run in enumerate(runs)
        ]

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    page = templates.get_template("page.html").render(
        runs=runs,
        beam=beam,
        language=english_name,
        loss=Chart.of(curves("train", "loss") + curves("valid", "loss")),
        bleu=Chart.of(curves("valid", "bleu")),
        by_length=Chart.of([Line(number, run.by_length) for number, run in enumerate(runs)]),
    )
    write_atomically(output, page)
