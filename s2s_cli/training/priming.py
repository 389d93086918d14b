"""Starts a new model from what counting finds in a second, and gradient descent only in hundreds of updates.

Each token is predicted as often as it occurs. Tokens with like neighbours get like embeddings. And a source token's
embedding resembles those of its translations, so that copying it to the output is already a translation.
"""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from s2s_cli.models.base import Model
from s2s_cli.text.tokenizer import END
from s2s_cli.training.batches import Corpus, Sequences
from s2s_cli.training.lexicon import learn_lexicon

MOST_TOKENS = 2_000_000  # of each side, whose neighbours are counted
NEIGHBOURS = 256  # the commonest tokens; all others count as one
DISTANCES = (-2, -1, 1, 2)
NEIGHBOURS_SHARE, TRANSLATIONS_SHARE = 0.7, 0.6  # of an embedding's variance


@torch.no_grad()
def prime(model: Model, corpus: Corpus) -> None:
    target = model.target_embedding.weight
    counts = torch.from_numpy(corpus.targets.counts(len(target))) + 1
    counts[END] = len(corpus)
    model.output_bias.copy_((counts / counts.sum()).log())

    if model.source_embedding is None:
        source, sides = target, [(target, [corpus.sources, corpus.targets])]
    else:
        source = model.source_embedding.weight
        sides = [(source, [corpus.sources]), (target, [corpus.targets])]
    for embeddings, texts in sides:
        embeddings.copy_(_mixed(embeddings, neighbour_vectors(texts, *embeddings.shape), NEIGHBOURS_SHARE))

    sources, targets, probabilities = map(torch.from_numpy, learn_lexicon(corpus))
    firsts = torch.searchsorted(sources, torch.arange(len(source)))
    translations = F.embedding_bag(targets, target, firsts, mode="sum", per_sample_weights=probabilities)
    rows = translations.any(1)
    if source is target:
        rows &= torch.from_numpy(corpus.sources.counts(len(source))) > counts
    source[rows] = _mixed(source, translations, TRANSLATIONS_SHARE)[rows]


def neighbour_vectors(texts: Sequence[Sequences], vocabulary: int, size: int) -> Tensor:
    """A vector for each token: the principal components of how often it has each common token at each distance."""
    samples = (text.selected(np.arange(len(text.lengths)) % (1 + len(text.ids) // MOST_TOKENS) == 0) for text in texts)
    ids = torch.from_numpy(np.concatenate([np.insert(text.ids, text.starts, END) for text in samples]).astype(np.int64))
    ranks = ids.bincount(minlength=vocabulary).argsort(descending=True, stable=True).argsort()
    neighbours, counts = ranks.clamp(max=NEIGHBOURS - 1)[ids], torch.zeros(vocabulary, len(DISTANCES), NEIGHBOURS)
    for table, distance in zip(counts.unbind(1), DISTANCES, strict=True):
        table.index_put_((ids, neighbours.roll(distance)), torch.tensor(distance**-2), accumulate=True)
    # Roots keep the commonest neighbours from deciding everything.
    profiles = F.normalize(counts.flatten(1), 1, out=counts.flatten(1)).sqrt_()
    profiles /= (profiles.norm(dim=0).square() / vocabulary + 1e-5) ** 0.25
    components, strengths, _ = torch.svd_lowrank(profiles.sub_(profiles.mean(0)), min(size, *profiles.shape))
    rotation = torch.nn.init.orthogonal_(torch.empty(len(strengths), size))  # so that all dimensions are used alike
    return components * strengths.sqrt() @ rotation


def _mixed(embeddings: Tensor, directions: Tensor, share: float) -> Tensor:
    return (1 - share) ** 0.5 * embeddings + share**0.5 * F.normalize(directions)  # type: ignore[no-any-return]
