"""Writes the config reference from the schema. `make reference` updates docs/config.md."""

from collections.abc import Iterator
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from s2s_cli.config import schema

INTRODUCTION = """\
# Config reference

<!-- Generated from s2s_cli/config/schema.py by `make reference`. -->

A config is a YAML file in which only `data` is required. `--set section.key=value` changes any key, and the value is
YAML. An unknown or repeated key is an error. Training saves every resolved value in `RUN/config.yaml`.
"""
SECTIONS: dict[str, type[schema.Section]] = {
    "`data`": schema.DataConfig,
    "A corpus in `data.train`, `data.valid` or `data.test`": schema.CorpusConfig,
    "`tokenizer`": schema.TokenizerConfig,
    "`model`": schema.ModelConfig,
    "`training`": schema.TrainingConfig,
    "Top level": schema.Config,
}


def reference() -> Iterator[str]:
    yield INTRODUCTION
    for title, section in SECTIONS.items():
        yield f"## {title}\n\n| Key | Default | Meaning |\n|---|---|---|"
        for name, field in section.model_fields.items():
            if field.description:
                yield f"| `{name}` | {_default(field)} | {' '.join(field.description.split())}{_choices(field)} |"
        yield ""


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    return "" if field.default in (None, []) else f"`{str(field.default).lower()}`"


def _choices(field: FieldInfo) -> str:
    if get_origin(field.annotation) is not Literal:
        return ""
    return f" One of {', '.join(f'`{choice}`' for choice in get_args(field.annotation))}."


if __name__ == "__main__":
    print("\n".join(reference()), end="")
