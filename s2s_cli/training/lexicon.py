"""Which target tokens translate each source token: IBM Model 1 (Brown et al. 1993), with a bias to the diagonal.

A link joins a source token to a target token of the same pair. Each target token spreads one count over its links,
in proportion to p(target | source), and those counts give the next estimate of p.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from s2s_cli.training.batches import Corpus, Ids, Sequences

MOST_LINKS = 4_000_000
ROUNDS = 4
DIAGONAL = 4.0  # how much likelier a link is between like places in the two sentences (Dyer et al. 2013)


class Lexicon(NamedTuple):
    """An entry for each two tokens that share a pair, in the order of the source tokens."""

    sources: Ids
    targets: Ids
    probabilities: NDArray[np.float32]  # p(target | source)


def learn_lexicon(corpus: Corpus) -> Lexicon:
    sources, targets = _shortest_pairs(corpus)
    pair = np.arange(len(targets.lengths)).repeat(targets.lengths)  # of each target token
    links = sources.lengths[pair]
    first_links = links.cumsum() - links
    source = np.arange(links.sum()) + (sources.starts[pair] - first_links).repeat(links)  # each link's place
    prior = np.exp(-DIAGONAL * abs(_places(sources)[source] - _places(targets).repeat(links)))
    keys = sources.ids[source].astype(np.int64) << 32 | targets.ids.repeat(links).astype(np.int64)
    keys, entry = np.unique(keys, return_inverse=True)

    lexicon = Lexicon(keys >> 32, keys & 0xFFFF_FFFF, np.ones(len(keys), np.float32))
    for _ in range(ROUNDS):
        shares = lexicon.probabilities[entry] * prior
        counts = np.bincount(entry, shares / np.add.reduceat(shares, first_links).repeat(links))
        lexicon.probabilities[:] = counts / np.bincount(lexicon.sources, counts)[lexicon.sources]
    return lexicon


def _shortest_pairs(corpus: Corpus) -> tuple[Sequences, Sequences]:
    """As many as `MOST_LINKS` allows. They are the cheapest, and leave the least doubt about what means what."""
    links = corpus.sources.lengths.astype(np.int64) * corpus.targets.lengths
    order, keep = links.argsort(kind="stable"), np.zeros(len(links), bool)
    keep[order[: 1 + links[order].cumsum().searchsorted(MOST_LINKS)]] = True
    return corpus.sources.selected(keep), corpus.targets.selected(keep)


def _places(text: Sequences) -> NDArray[np.float32]:
    """Where each token stands in its sentence, from 0 to 1."""
    positions = np.arange(len(text.ids)) - text.starts.repeat(text.lengths)
    return np.asarray((positions + 0.5) / text.lengths.repeat(text.lengths), np.float32)
