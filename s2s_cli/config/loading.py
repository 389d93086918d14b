"""Reads a YAML file and `--set` options into a checked `Config`."""

import difflib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from s2s_cli.config.schema import Config, Section, is_url
from s2s_cli.errors import UserError
from s2s_cli.lines import iterate_lines

CORPUS_KEYS = ("train", "valid", "test")
FILE_KEYS = ("root", *CORPUS_KEYS, "source", "target", "path", "init_from")
MAX_CHARACTERS = 200_000
MAX_VALUES = 50_000  # counting each use of an alias
MAX_DEPTH = 20


def load_config(path: Path, overrides: Sequence[str] = ()) -> Config:
    """Paths in the file follow the file's folder; paths in `overrides` follow the current directory."""
    text = ""
    for line in iterate_lines(path, remedy="a byte order mark"):
        text += line + "\n"
        if len(text) > MAX_CHARACTERS:
            raise UserError(f"{path} is over the limit of {MAX_CHARACTERS:,} characters for a config. Is it a corpus?")
    tree = _parse(text, str(path))
    if not isinstance(tree, dict):
        raise UserError(f"{path} is not a config: it needs a 'data:' section. s2s init writes one.")
    if isinstance(tree.get("training"), dict):
        tree["training"] = _anchor(tree["training"], path.resolve().parent, "training")
    for override in overrides:
        _apply(tree, override)
    if isinstance(data := tree.get("data"), dict):
        data["root"] = _anchor(data.get("root") or ".", path.resolve().parent, "root")
    try:
        return Config.model_validate(tree)
    except ValidationError as error:
        problems = error.errors()
        # A misspelt key also goes missing, and the spelling is the cause.
        unknown = [problem for problem in problems if problem["type"] == "extra_forbidden"]
        raise UserError("\n".join(f"{path}: {_describe(problem)}" for problem in unknown or problems)) from None


def dump_config(config: Config) -> str:
    """YAML that `load_config` reads back as the same settings."""
    tree = config.model_dump(exclude={"data", "tokenizer"})
    if config.training.time:
        tree["training"]["time"] = f"{config.training.time:f}".rstrip("0").rstrip(".") + "s"
    data, tokenizer = config.data.model_dump(exclude_none=True), config.tokenizer.model_dump()
    if not config.tokenizer.joint:
        tokenizer |= {side: config.tokenizer.side(side).model_dump() for side in ("source", "target")}
    return yaml.safe_dump({"data": data, "tokenizer": tokenizer, **tree}, sort_keys=False, allow_unicode=True)


def _parse(text: str, name: str) -> Any:
    """YAML with every scalar left as text, for the schema to type: `1e-3` is a number where one is due,
    and `no` is Norwegian."""

    values = itertools.count()

    def convert(node: yaml.Node | None, prefix: str) -> Any:
        if next(values) > MAX_VALUES:
            raise UserError(f"{name} has over {MAX_VALUES:,} values, which is the limit, or contains itself.")
        if isinstance(node, yaml.SequenceNode):
            return [convert(item, prefix) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            mapping = {}
            for key_node, value in node.value:
                key = key_node.value if isinstance(key_node, yaml.ScalarNode) else "?"
                if key in mapping:
                    line = key_node.start_mark.line + 1
                    raise UserError(f"{name}, line {line}: {prefix}{key} is given twice. Keep one.")
                mapping[key] = convert(value, f"{prefix}{key}.")
            return mapping
        return None if node is None or node.tag.endswith(":null") else node.value

    try:
        depths = itertools.accumulate(
            isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            for event in yaml.parse(text, yaml.SafeLoader)
        )
        if any(depth > MAX_DEPTH for depth in depths):
            raise RecursionError
        return convert(yaml.compose(text, yaml.SafeLoader), "")
    except yaml.YAMLError as error:
        raise UserError(f"{name} is not valid YAML: {error}") from None
    except RecursionError:
        raise UserError(f"{name} is nested deeper than the limit of {MAX_DEPTH} levels, or contains itself.") from None


def _apply(tree: dict[str, Any], override: str) -> None:
    dotted, equals, text = override.partition("=")
    if not equals:
        raise UserError(f"--set {override}: write KEY=VALUE, as in --set training.time=5m.")
    *parents, key = dotted.strip().split(".")
    value = _parse(text, f"--set {dotted}")
    if [*parents, key][0] in ("data", "training") and "columns" not in parents:
        value = _anchor(value, Path.cwd(), key)
    for parent in parents:
        if tree.get(parent) is None:
            tree[parent] = {}
        elif parent in CORPUS_KEYS and isinstance(tree[parent], str):
            tree[parent] = {"path": tree[parent]}
        if not isinstance(tree[parent], dict):
            raise UserError(f"--set {dotted}: {parent} has no keys to set. Set {parent} as a whole.")
        tree = tree[parent]
    tree[key] = value


def _anchor(value: Any, folder: Path, key: str) -> Any:
    """Make the file names under a key absolute."""
    if isinstance(value, dict) and key != "columns":
        return {name: _anchor(item, folder, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_anchor(item, folder, key) for item in value]
    if key in FILE_KEYS and isinstance(value, str) and not is_url(value):
        return str((folder / Path(value).expanduser()).resolve())
    return value


def _describe(problem: ErrorDetails) -> str:
    key = ".".join(part for part in problem["loc"] if isinstance(part, str))
    match problem["type"]:
        case "extra_forbidden":
            return f"unknown key {key}. The nearest valid key is {_nearest_key(key)}."
        case "missing":
            return f"{key} is required."
        case "value_error":
            return f"{key}: {problem['ctx']['error']}."
        case "model_type":
            return f"{key} must hold keys and values, not {problem['input']!r}."
        case _:
            return f"{key}: {problem['msg'].replace('Input', 'it', 1)} (got {problem['input']!r})."


def _nearest_key(key: str) -> str:
    """The best match by spelling, in the same section if that is nearly as good as any."""
    section, _, name = key.rpartition(".")

    def likeness(candidate: str) -> float:
        its_section, _, its_name = candidate.rpartition(".")
        return difflib.SequenceMatcher(None, name, its_name).ratio() + 0.2 * (its_section == section)

    return max(_keys(Config), key=likeness)


def _keys(annotation: object, prefix: str = "") -> Iterator[str]:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        for name, field in annotation.model_fields.items():
            yield prefix + name
            yield from _keys(field.annotation, f"{prefix}{name}.")
    for argument in get_args(annotation):
        yield from _keys(argument, prefix)
