"""Sampled softmax (Jean et al. 2015): a batch is scored against a part of the vocabulary, which stands for all of it.

With a large vocabulary the logits are most of a small model's work, and nearly all of them are near no label.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from s2s_cli.training.batches import Ids


class Sample(NamedTuple):
    tokens: Ids  # in order
    weights: NDArray[np.float32]  # how many tokens each stands for: 1 over its chance of being drawn


def sample_vocabulary(counts: Ids, share: float, labels: Ids, seed: Sequence[int]) -> Sample | None:
    """All the `labels`, and other tokens by the root of their `counts`. None if that would be the whole vocabulary.

    This is priority sampling (Duffield et al. 2007): its size is fixed, and its weighted sums are unbiased.
    """
    labels = np.unique(labels)
    size = max(round(share * len(counts)), 2 * len(labels))
    if size >= len(counts):
        return None
    importance = np.sqrt(counts + 1.0)
    importance[labels] = np.inf
    priorities = importance / (1 - np.random.default_rng(seed).random(len(counts)))
    order = np.argpartition(-priorities, size)
    tokens, threshold = np.sort(order[:size]), priorities[order[size]]
    return Sample(tokens, np.maximum(1, threshold / importance[tokens]).astype(np.float32))
