"""From a file of sentence pairs to a trained, scored translator. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from s2s_cli.api import evaluate, train
    from s2s_cli.decoding.translator import Translator
    from s2s_cli.errors import UserError

__all__ = ["Translator", "UserError", "evaluate", "train"]


def __getattr__(name: str) -> Any:
    """Imported at first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("s2s_cli.api"), name)
