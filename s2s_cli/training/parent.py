"""The model that a run fine-tunes."""

from dataclasses import dataclass, replace
from pathlib import Path

from s2s_cli.config.schema import Config, ModelConfig, TokenizerConfig, resolved
from s2s_cli.errors import UserError
from s2s_cli.storage.discovery import find_models
from s2s_cli.storage.model_folder import Description, ModelFolder, Weights
from s2s_cli.storage.run_folder import RunFolder

OWN_SETTINGS = {"dropout", "word_dropout"}  # of the model section; they follow the new corpus


@dataclass(frozen=True)
class Parent:
    folder: ModelFolder
    weights: Weights

    @classmethod
    def of(cls, config: Config, run: RunFolder) -> Parent:
        try:
            (path,) = find_models(Path(resolved(config.training.init_from)))
        except UserError as error:
            raise UserError(f"training.init_from: {str(error).replace('--model', 'it')}") from error
        if path.resolve().is_relative_to(run.path.resolve()) or run.path.resolve().is_relative_to(path.resolve()):
            raise UserError(f"Fine-tuning leaves {path} as it is, so it needs another --output.")
        folder = ModelFolder.open(path)
        parent = cls(folder, folder.load_weights())
        inherited = parent.handed_down(config)
        given = config.model.model_dump(exclude_unset=True, exclude_none=True)
        conflicts = [f"model.{key}" for key, value in given.items() if value != getattr(inherited.model, key)]
        if config.tokenizer.model_fields_set and any(
            config.tokenizer.side(side).type != inherited.tokenizer.side(side).type for side in ("source", "target")
        ):
            conflicts.append("tokenizer")
        if conflicts:
            raise UserError(f"Fine-tuning keeps the model and tokenizer of {path}. Remove {' and '.join(conflicts)}.")
        return parent

    def handed_down(self, config: Config) -> Config:
        source, target = tokenizers = self.folder.tokenizers
        sides = {} if tokenizers.joint else {"source": {"type": source.kind}, "target": {"type": target.kind}}
        tokenizer = TokenizerConfig.model_validate({"type": source.kind, "joint": tokenizers.joint, **sides})
        model = ModelConfig(**self.folder.description.model | config.model.model_dump(include=OWN_SETTINGS))
        return config.model_copy(update={"tokenizer": tokenizer, "model": model})

    def widened(self, description: Description) -> Description:
        """With room for the lengths that the parent knew."""
        own = self.folder.description
        return replace(
            description,
            length_ratio=max(description.length_ratio, own.length_ratio),
            max_length=max(description.max_length, own.max_length),
        )
