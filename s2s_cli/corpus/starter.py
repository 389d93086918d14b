"""`s2s init`: writes a first config for a user's files, or the demo and its corpus."""

import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

import yaml

from s2s_cli.corpus.phrasebook import write_phrasebook
from s2s_cli.corpus.reading import held_out_pairs, read_corpus
from s2s_cli.corpus.rows import Request, shown_pair
from s2s_cli.errors import UserError
from s2s_cli.files import suffix
from s2s_cli.storage.atomic import write_atomically

SHOWN_PAIRS = 5

CONFIG = """\
# Vocabulary, sizes and dropout follow from the corpus and the time. File names are relative to this file.
data:
{data}
  # valid: valid.tsv  # without it, some training pairs are held out
  # test: test.tsv    # what a bare `s2s eval` scores
model:
  type: transformer  # or framework1, framework2, attention
training:
  time: 10m  # more gives a better model; with none, training goes on until validation stops improving
"""

DEMO = """\
# The synthetic Chinese-English phrasebook, which either framework learns in half a minute.
demo: true
data:
  source_lang: zh
  target_lang: en
{root}
  train: train.tsv
  valid: valid.tsv
  test: test.tsv
  drop_duplicates: false  # it repeats its lone terms on purpose
tokenizer:
  source: {{type: char}}
  target: {{type: word}}
model:
  type: framework1
  hidden_size: 192
  dropout: 0
  word_dropout: 0
training:
  epochs: 8
  batch_tokens: 1000
"""


def start(files: Sequence[Path], request: Request, config: Path) -> Iterator[str]:
    """Read the files, write their config, and tell of both."""
    _refuse_existing(config)
    if len(files) == 2:
        _check_two_files(files, request)
    pairs = [pair for pair in held_out_pairs(read_corpus(files, request), str(files[0])) if all(pair)]
    if not pairs:
        raise UserError(f"{files[0]} has no pair with text on both sides.")

    names = [_relative(file, config) for file in files]
    corpus: dict[str, object] = dict(zip(["source", "target"] if names[1:] else ["path"], names, strict=True))
    corpus |= {key: value for key in ("columns", "member") if (value := getattr(request, key))}
    source, target = request.languages.codes
    data = {"source_lang": source, "target_lang": target, "train": corpus if len(corpus) > 1 else names[0]}
    if request.encoding != "utf-8":
        data["encoding"] = request.encoding
    write_atomically(config, CONFIG.format(data=_indented(data)))

    yield f"Read {len(pairs):,} pairs. The first ones, as {source}  →  {target}:"
    yield from (f"  {shown_pair(*pair)}" for pair in pairs[:SHOWN_PAIRS])
    yield _next_step(config)


def start_demo(config: Path, folder: Path) -> str:
    _refuse_existing(config, folder)
    write_demo(config, folder)
    return _next_step(config)


def write_demo(config: Path, folder: Path) -> None:
    write_phrasebook(folder)
    write_atomically(config, DEMO.format(root=_indented({"root": _relative(folder, config)})))


def _check_two_files(files: Sequence[Path], request: Request) -> None:
    if request.columns or request.member:
        raise UserError("--columns and --member are for one file of pairs, not for two line-aligned files.")
    if request.languages.find([suffix(file)[1:] for file in files]) == ([1], [0]):
        raise UserError(f"By their names, {files[0]} is the target and {files[1]} the source. Give the source first.")


def _refuse_existing(*paths: Path) -> None:
    for path in paths:
        if path.exists():
            raise UserError(f"{path} exists already. Move it away, or choose another place with --output.")


def _relative(path: Path, config: Path) -> str:
    """Relative where both are in the current folder, so that it can be moved whole."""
    path, folder = path.parent.resolve() / path.name, config.resolve().parent
    near = path.is_relative_to(Path.cwd()) and folder.is_relative_to(Path.cwd())
    name = Path(os.path.relpath(path, folder) if near else path).as_posix()
    return f"./{name}" if name.startswith("~") else name


def _indented(settings: object) -> str:
    text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, width=1000)
    return "\n".join(f"  {line}" for line in text.rstrip("\n").split("\n"))


def _next_step(config: Path) -> str:
    return f"Wrote {config}. Next: s2s train --config {shlex.quote(str(config))}"


if __name__ == "__main__":
    write_demo(Path("configs/demo.yaml"), Path("data/phrasebook"))
