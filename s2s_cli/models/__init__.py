"""The architectures. To add one, write a `Model` and name it here and in the schema."""

from collections.abc import Callable

from s2s_cli.config.schema import ModelConfig
from s2s_cli.models.attention import AttentionRnn
from s2s_cli.models.base import Model
from s2s_cli.models.framework1 import Framework1
from s2s_cli.models.framework2 import Framework2
from s2s_cli.models.initialization import initialize
from s2s_cli.models.transformer import Transformer
from s2s_cli.text.tokenizer import Tokenizers

ARCHITECTURES: dict[str, Callable[[ModelConfig, Tokenizers], Model]] = {
    "framework1": Framework1,
    "framework2": Framework2,
    "attention": AttentionRnn,
    "transformer": Transformer,
}


def build_model(config: ModelConfig, tokenizers: Tokenizers) -> Model:
    """A model with initial weights. `config` has all its sizes resolved."""
    model = ARCHITECTURES[config.type](config, tokenizers)
    initialize(model, config)
    return model
