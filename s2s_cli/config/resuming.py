"""Which settings a resumed run keeps, and which it takes from the new command."""

from collections.abc import Mapping
from typing import Any

from s2s_cli.config.schema import Config

# The data may move, because its text is compared instead.
MAY_CHANGE = {
    "training.tensorboard",
    *(f"data.{key}" for key in ("train", "valid", "test", "root", "encoding")),
    *(
        f"training.{key}"
        for key in ("time", "epochs", "steps", "patience", "device", "precision", "threads", "devices")
    ),
}


def flatten(config: Config, *, only_given: bool = False) -> dict[str, Any]:
    """The settings that a run keeps, by dotted key such as `model.type`."""
    sections = config.model_dump(exclude_unset=only_given, exclude={"demo"})
    flat = {f"{name}.{key}": value for name, section in sections.items() for key, value in section.items()}
    for side in ("source", "target"):
        if not config.tokenizer.joint and f"tokenizer.{side}" in flat:  # with what it inherits
            flat[f"tokenizer.{side}"] = config.tokenizer.side(side).model_dump()
    return {key: value for key, value in flat.items() if key not in MAY_CHANGE}


def differences(config: Config, given_before: Mapping[str, Any], settings: Mapping[str, Any]) -> list[str]:
    """How `config` contradicts a saved run. Keys that neither command gave keep the run's values."""
    now = flatten(config)
    keys = flatten(config, only_given=True).keys() | given_before.keys()
    return [
        f"{key} was {_shown(settings.get(key))} and is now {_shown(now[key])}"
        for key in sorted(keys)
        if now[key] != settings.get(key) and now[key] != given_before.get(key, ...)
    ]


def resumed(config: Config, settings: Mapping[str, Any]) -> Config:
    """The run's own resolved settings, with the new command's budget, device and data locations."""
    tree = config.model_dump()
    for dotted, value in settings.items():
        section, key = dotted.split(".")
        tree[section][key] = value
    return Config.model_validate(tree)


def _shown(value: object) -> str:
    return "not set" if value is None else str(value)
