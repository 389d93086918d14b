"""Where a model looked in the source as it wrote each word. The graphs do not tell, so this runs it in torch."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from s2s_cli.config.schema import FRAMEWORKS
from s2s_cli.decoding.engine import Floats
from s2s_cli.decoding.pieces import Piece
from s2s_cli.decoding.torch_engine import load_model
from s2s_cli.decoding.translator import Translation
from s2s_cli.errors import UserError
from s2s_cli.models.transformer import dot_product_attention, split_heads
from s2s_cli.storage.model_folder import ModelFolder
from s2s_cli.text.masking import MARK
from s2s_cli.text.scripts import SPACED_LETTER
from s2s_cli.text.tokenizer import SPACE_MARK, START, Tokenizer

ONE_WORD = re.compile(f"{SPACED_LETTER}{{2}}|{SPACE_MARK}.")  # the end of a token and the start of the next


class Attention(NamedTuple):
    source: list[str]
    target: list[str]
    weights: Floats  # [target words, source words]; each row sums to 1


def has_attention(folder: ModelFolder) -> bool:
    return folder.description.model["type"] not in FRAMEWORKS


class Aligner:
    def __init__(self, folder: ModelFolder) -> None:
        if not has_attention(folder):
            raise UserError(f"{folder.description.model['type']} has no attention, and so no alignments.")
        self._model, self._tokenizers = load_model(folder), folder.tokenizers

    def fields(self, translation: Translation) -> dict[str, object]:
        """A line's words, and for each target word the pair of its strongest source word's number and its own."""
        source, target, pairs = list[str](), list[str](), []
        for piece, tokens in translation.parts:
            part = self.attention(piece, tokens)
            pairs += [(len(source) + int(at), row) for row, at in enumerate(part.weights.argmax(1), len(target))]
            source, target = source + part.source, target + part.target
        return {"source_words": source, "target_words": target, "alignment": pairs}

    @torch.no_grad()
    def attention(self, piece: Piece, tokens: Sequence[int]) -> Attention:
        state = self._model.encode(torch.tensor([piece.ids]))
        with _Recorder() as recorder:
            self._model.decode(torch.tensor([[START, *tokens[:-1]]]), state)
        spans = dict(zip(MARK.findall(piece.masked.text), (span.text for span in piece.masked.spans), strict=True))
        source, in_source = _words(self._tokenizers.source, piece.ids, spans)
        target, in_target = _words(self._tokenizers.target, tokens, spans)
        weights = in_target @ recorder.weights().numpy() @ in_source.T
        return Attention(source, target, weights / weights.sum(1, keepdims=True))


class _Recorder(TorchFunctionMode):
    """Keeps the attention to the source: a recurrent decoder's at each step, or a Transformer's in each layer."""

    def __init__(self) -> None:
        super().__init__()
        self._steps: list[Tensor] = []
        self._layers: list[Tensor] = []

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        result = func(*args, **kwargs or {})
        if func is Tensor.softmax:
            self._steps.append(result[0])
        elif func is dot_product_attention and args[1].ndim == 4:  # only the source's keys come split by head
            queries, keys = split_heads(args[0], args[4]), args[1]
            self._layers.append((queries @ keys.mT * keys.shape[3] ** -0.5).softmax(3)[0].mean(0))
        return result

    def weights(self) -> Tensor:
        return torch.stack(self._layers).mean(0) if self._layers else torch.cat(self._steps)


def _words(tokenizer: Tokenizer, ids: Sequence[int], spans: Mapping[str, str]) -> tuple[list[str], Floats]:
    """The words that tokens make, and which tokens are in each, [words, tokens]."""
    words, places = list[str](), []
    for token in map(tokenizer.token, ids):
        if words and ONE_WORD.match(words[-1][-1] + token):
            words[-1] += token
        else:
            words.append(token)
        places.append(len(words) - 1)
    shown = [MARK.sub(lambda mark: spans.get(mark[0], ""), word.replace(SPACE_MARK, "")) for word in words]
    return shown, np.eye(len(words), dtype=np.float32)[places].T
