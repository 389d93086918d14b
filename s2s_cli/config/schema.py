"""Every setting, with its default and its description. `None` in a size means "chosen from the data"."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from s2s_cli.cores import MAX_THREADS


def is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def _seconds(value: object) -> object:
    if not isinstance(value, str):
        return value
    units = {"h": 3600, "m": 60, "s": 1}
    part = r"(\d+(?:\.\d+)?) ?(h(?:ours?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) ?"
    if not re.fullmatch(f"(?:{part})+", value.lower()):
        raise ValueError(f"'{value}' is no duration. Give a unit, as in 90s, 5m or 1h30m")
    return sum(float(amount) * units[unit[0]] for amount, unit in re.findall(part, value.lower()))


def _listed(value: object) -> object:
    return [] if value is None else value if isinstance(value, list) else [value]


Count = Annotated[int, Field(gt=0)]
Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, lt=1)]
Duration = Annotated[Positive, BeforeValidator(_seconds)]
Text = Annotated[str, Field(min_length=1)]
Sha256 = Annotated[str, Field(pattern="^[0-9a-fA-F]{64}$")]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


class CorpusConfig(Section):
    source: Text | None = None
    """A file of source sentences, one on each line."""
    target: Text | None = None
    """The file of their translations, line for line."""
    path: Text | None = None
    """Instead of those two, one file of pairs: TSV, CSV, xlsx, JSON Lines, TMX, XLIFF or PO. A bare file name
    means this key."""
    columns: list[str] | dict[str, str] | None = None
    """What a table's columns hold, in order: `source`, `target`, a language, or any other word for a column to
    ignore. Or the two by their names in the header, as in `{source: question, target: answer}`."""
    member: Text | None = None
    """The file to read in a zip archive, or the sheet in a workbook."""
    weight: Annotated[float, Field(gt=0, le=1000)] = 1
    """How often an epoch shows each pair of a training corpus. With 0.25, a different quarter each time."""
    source_sha256: Sha256 | None = None
    """The checksum of `source`, verified if it is downloaded."""
    target_sha256: Sha256 | None = None
    """The checksum of `target`, verified if it is downloaded."""
    sha256: Sha256 | None = None
    """The checksum of `path`, verified if it is downloaded."""

    @model_validator(mode="before")
    @classmethod
    def _bare_path(cls, value: object) -> object:
        return {"path": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        as_table = self.path or self.columns or self.member or self.sha256
        as_files = self.source or self.target or self.source_sha256 or self.target_sha256
        if (as_table and as_files) or not (self.path or (self.source and self.target)):
            raise ValueError("give either source and target (two files) or path (one table), with its own keys")
        if isinstance(self.columns, dict) and set(self.columns) != {"source", "target"}:
            raise ValueError("columns must name source and target, as in {source: question, target: answer}")
        return self

    def files(self) -> list[tuple[str, str | None]]:
        """The table, or the source and the target file, each with its checksum."""
        files = [
            (self.path, self.sha256),
            (self.source, self.source_sha256),
            (self.target, self.target_sha256),
        ]
        return [(name, sha256) for name, sha256 in files if name]


Corpora = Annotated[list[CorpusConfig], BeforeValidator(_listed)]


class DataConfig(Section):
    source_lang: Text
    """The code of the language to translate from."""
    target_lang: Text
    """The code of the language to translate into. It chooses BLEU's tokenizer."""
    train: Corpora
    """The training corpus, or a list of them."""
    valid: Corpora = []
    """The validation corpus. If absent, 5% of the training sources, at most 1,000, are held out."""
    test: Corpora = []
    """The corpus that a bare `s2s eval` scores."""
    root: str = "."
    """The folder or URL that file names are relative to. It is itself relative to the config file."""
    encoding: str = "utf-8"
    """The encoding of files that have no byte order mark."""
    max_length: Count = 200
    """Training pairs with more tokens than this on either side are dropped."""
    drop_duplicates: bool = True
    """Training pairs that repeat another, on both sides, are dropped."""
    drop_uneven: bool = True
    """Training pairs are dropped if their ratio of lengths is absurd for their corpus."""
    protect: bool = True
    """The model passes on URLs, e-mail addresses, placeholders, tags and numbers unchanged."""

    @model_validator(mode="after")
    def _only_training_is_weighted(self) -> Self:
        if any(corpus.weight != 1 for corpus in (*self.valid, *self.test)):
            raise ValueError("only a training corpus has a weight")
        return self

    def locate(self, name: str) -> str:
        """The full path or URL of a corpus file."""
        if is_url(name):
            return name
        path = Path(name).expanduser()
        if is_url(self.root) and not path.is_absolute():
            return f"{self.root.rstrip('/')}/{quote(name)}"
        return str(self.root / path)


class VocabularyConfig(Section):
    type: Literal["bpe", "unigram", "word", "char"] = "bpe"
    """SentencePiece subwords (`bpe`, `unigram`), words and punctuation marks, or characters."""
    vocab_size: Count | None = None
    """The most tokens, the four special ones included. If absent, it follows from the text."""


class TokenizerConfig(VocabularyConfig):
    joint: bool | None = None
    """One vocabulary for both languages instead of one each. If absent, only where targets copy many words from
    their sources, and this section sets nothing but a subword `type`."""
    source: VocabularyConfig | None = None
    """`type` and `vocab_size` for the source side alone."""
    target: VocabularyConfig | None = None
    """`type` and `vocab_size` for the target side alone."""

    @model_validator(mode="after")
    def _joint_has_no_sides(self) -> Self:
        if self.joint and (self.source or self.target):
            raise ValueError("a joint vocabulary has no settings by side. Remove joint, or source and target")
        return self

    def side(self, name: Literal["source", "target"]) -> VocabularyConfig:
        own: VocabularyConfig | None = getattr(self, name)
        overrides = own.model_dump(exclude_unset=True) if own else {}
        return VocabularyConfig(**{"type": self.type, "vocab_size": self.vocab_size, **overrides})


FRAMEWORKS = ("framework1", "framework2")
ONLY_FOR = {
    **dict.fromkeys(["context", "context_size", "reverse_source"], FRAMEWORKS),
    **dict.fromkeys(["cell", "embedding_size", "output", "maxout_size"], (*FRAMEWORKS, "attention")),
    **dict.fromkeys(["decoder_layers", "heads", "feed_forward_size"], ("transformer",)),
}


class ModelConfig(Section):
    type: Literal["framework1", "framework2", "attention", "transformer"] = "transformer"
    """`framework1` (Sutskever) starts the decoder from c; `framework2` (Cho) feeds c to every step; `attention`
    (Bahdanau) makes a new c at each step; `transformer` translates best."""
    cell: Literal["rnn", "lstm", "gru", "cho"] = "gru"
    """The recurrent cell. `gru` is torch's; `cho` is the gated unit exactly as Cho et al. wrote it."""
    layers: Count | None = None
    """The depth of the encoder, and in the two frameworks of the decoder. If absent, 1; in a Transformer 3,
    or 2 up to a width of 96."""
    decoder_layers: Count | None = None
    """The depth of a Transformer's decoder. If absent, 2."""
    heads: Count | None = None
    """A Transformer's attention heads, each of an even size. If absent, about one for 44 of `hidden_size`."""
    feed_forward_size: Count | None = None
    """The inner width of a Transformer's feed-forward layers. If absent, twice `hidden_size`."""
    hidden_size: Count | None = None
    """The width of the layers. If absent, it follows from the corpus and the budget."""
    embedding_size: Count | None = None
    """The width of the embeddings of a recurrent model. If absent, it follows from `hidden_size`."""
    context: Literal["last", "projected"] = "last"
    """c is the encoder's final state, or a projection of it."""
    context_size: Count | None = None
    """The size of a projected c, and so of framework 1's decoder. If absent, `hidden_size`."""
    reverse_source: bool = True
    """The encoder reads the source backwards."""
    output: Literal["tied", "linear", "maxout"] = "tied"
    """How logits are made: through the target embeddings, by Sutskever's one matrix, or by Cho's maxout."""
    maxout_size: Count = 500
    """The number of maxout units, each the larger of a pair."""
    dropout: Share | None = None
    """Dropout on embeddings and on each layer's output. If absent, it follows from the corpus and the budget."""
    word_dropout: Share | None = None
    """The share of input tokens hidden in training. If absent, it follows from the corpus and the budget."""
    init: Literal["scaled", "uniform", "normal"] = "scaled"
    """Initial weights: scaled to each layer; uniform in ±`init_scale`; or normal with that deviation and
    orthogonal recurrent matrices."""
    init_scale: Positive = 0.08
    """The scale of `uniform` and `normal` initial weights."""

    @model_validator(mode="after")
    def _size_needs_projection(self) -> Self:
        if self.context_size and self.context != "projected":
            raise ValueError("context_size needs context: projected")
        return self

    @model_validator(mode="after")
    def _settings_fit_the_type(self) -> Self:
        for key, types in ONLY_FOR.items():
            if self.type not in types and getattr(self, key) != ModelConfig.model_fields[key].default:
                raise ValueError(f"{key} is no setting of {self.type}. Remove it, or set type to {' or '.join(types)}")
        if self.type == "transformer" and (self.hidden_size or 0) % (2 * (self.heads or 1)):
            raise ValueError("a Transformer's hidden_size must be even, and a multiple of twice its heads")
        return self


class TrainingConfig(Section):
    time: Duration | None = None
    """The wall-clock budget of the whole command, such as `90s`, `5m` or `1h30m`."""
    epochs: Positive | None = None
    """The budget in passes over the data."""
    steps: Count | None = None
    """The budget in updates. Of several budgets the first spent counts; with none, `patience` decides."""
    patience: Count = 3
    """With no budget: training anneals and stops after at least this many validations without a 1% lower loss."""
    init_from: Text | None = None
    """A run or model folder to fine-tune. Its tokenizer, architecture and weights are the start, and it is not
    changed."""
    seed: Annotated[int, Field(ge=0)] = 1
    """Seeds the initial weights, the order of batches and dropout."""
    batch_tokens: Count | None = None
    """Tokens in a batch, counting each pair's longer side. If absent, it follows from the corpus and the budget."""
    batch_sentences: Count | None = None
    """Pairs in a batch, instead of `batch_tokens`."""
    join: Share | None = None
    """The share of pairs that each epoch joins two by two. If absent, it follows from the corpus and the budget."""
    accumulate: Count = 1
    """Batches in one update."""
    optimizer: Literal["muon", "adamw", "sgd", "adadelta"] = "muon"
    """`muon` is Muon on the hidden matrices and AdamW on the rest."""
    learning_rate: Positive | None = None
    """The peak rate. If absent, one that suits the optimiser, and a fraction of that with `init_from`."""
    weight_decay: Annotated[float, Field(ge=0)] | None = None
    """Weight decay. If absent, it follows from the corpus and the budget, or is 0 for `sgd` and `adadelta`."""
    schedule: Literal["linear", "constant", "halving"] = "linear"
    """`linear` falls to zero as the budget ends; `halving` halves every half epoch from `halve_after` on."""
    halve_after: Annotated[float, Field(ge=0)] = 5
    """Epochs at the full rate under the `halving` schedule."""
    warmup_steps: Annotated[int, Field(ge=0)] = 30
    """Updates over which the rate rises from zero."""
    label_smoothing: Share = 0.1
    """The share of each target's probability that is spread over the vocabulary."""
    softmax_share: Annotated[float, Field(gt=0, le=1)] | None = None
    """The share of the vocabulary that training samples for each batch's softmax; 1 is exact. If absent, a third of a
    vocabulary of over 4,000 on a CPU, and otherwise 1."""
    loss_per: Literal["token", "sentence"] = "token"
    """What the summed loss of an update is divided by."""
    clip_norm: Positive | None = 1.0
    """The largest norm of the gradient; `null` for no clipping."""
    validate_every: Count | None = None
    """Updates between validations. If absent, enough to keep validation under a tenth of the run."""
    bleu_tokenizer: str | None = None
    """sacreBLEU's tokenizer for validation and `s2s eval`. If absent, the one for `target_lang`."""
    tensorboard: bool = False
    """Also log to `tensorboard/` in the run's folder. It needs the `tensorboard` extra."""
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"
    """`cpu`, `cuda` or `cuda:N`. `auto` takes CUDA if there is any."""
    devices: Annotated[int, Field(gt=0, le=MAX_THREADS)] | None = None
    """Processes on this machine, each with a GPU of its own or a share of the threads. If absent, one; but two on a
    CPU under Linux with an even number of threads."""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """The precision of matrix products. `auto` takes bf16 where the hardware has it."""
    threads: Annotated[int, Field(gt=0, le=MAX_THREADS)] | None = None
    """CPU threads. If absent, one for each core that the process may use."""

    @model_validator(mode="after")
    def _one_batch_size(self) -> Self:
        if self.batch_tokens and self.batch_sentences:
            raise ValueError("give batch_tokens or batch_sentences, not both")
        return self


class Config(Section):
    data: DataConfig
    tokenizer: TokenizerConfig = TokenizerConfig()
    model: ModelConfig = ModelConfig()
    training: TrainingConfig = TrainingConfig()
    demo: bool = False
    """Marks a demonstration. Commands without `--model` use its run only when there is no other."""

    @model_validator(mode="before")
    @classmethod
    def _empty_sections(cls, value: Any) -> Any:
        """A section whose lines are all commented out is null in YAML."""
        return {key: part for key, part in value.items() if part is not None or key not in cls.model_fields}


def resolved[T](setting: T | None) -> T:
    """A setting that `defaults.resolve` has filled in by now."""
    assert setting is not None, "the config has not been resolved"
    return setting
