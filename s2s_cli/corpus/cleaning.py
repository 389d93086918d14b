"""Finds the training pairs that would do more harm than good."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from s2s_cli.config.schema import DataConfig
from s2s_cli.corpus.rows import Row

UNEVEN_FACTOR = 4  # by which a pair's ratio of lengths must differ from its corpus's usual one
UNEVEN_DEVIATIONS = 5  # and by how many of that corpus's own deviations
CUSHION = 10  # characters of the longer language added to both sides, since short sentences vary most


def clean(rows: Sequence[Row], data: DataConfig) -> tuple[list[Row], list[Row]]:
    """The rows to keep, in order, and the others, each with its fault."""
    faults: dict[int, str] = {}
    if data.drop_uneven:
        corpora = np.fromiter((row.corpus for row in rows), np.int32)
        lengths = np.stack([np.fromiter((len(row[:2][side]) for row in rows), np.float32) for side in (0, 1)])
        for corpus in np.unique(corpora):
            (places,) = np.nonzero(corpora == corpus)
            faults |= dict.fromkeys(places[_uneven(lengths[:, places])].tolist(), "uneven")
    if data.drop_duplicates:
        faults |= dict.fromkeys(_duplicates(rows, [corpus.weight for corpus in data.train]), "duplicate")
    kept = [row for place, row in enumerate(rows) if place not in faults]
    return kept, [rows[place]._replace(fault=fault) for place, fault in faults.items()]


def _uneven(lengths: np.ndarray) -> np.ndarray:
    """Judged by the corpus itself: Chinese is a third as long as English, and an answer as long as it likes."""
    usual = np.median(lengths[1] / lengths[0])
    source, target = lengths[0] * max(usual, 1), lengths[1] / min(usual, 1)
    offsets = np.abs(np.log((target + CUSHION) / (source + CUSHION)))
    deviation = 1.48 * float(np.median(offsets))  # the standard one, if there were no outliers
    return np.asarray(offsets > max(math.log(UNEVEN_FACTOR), UNEVEN_DEVIATIONS * deviation))


def _duplicates(rows: Sequence[Row], weights: Sequence[float]) -> Iterator[int]:
    """The places of all copies but the first in the weightiest corpus."""
    # Only the pairs whose hashes recur are put into a set, which would take 150 bytes for each.
    hashes = np.fromiter((hash(row[:2]) for row in rows), np.int64)
    values, counts = np.unique(hashes, return_counts=True)
    suspects, seen = np.flatnonzero(np.isin(hashes, values[counts > 1])).tolist(), set[tuple[str, str]]()
    for place in sorted(suspects, key=lambda place: -weights[rows[place].corpus]):
        if rows[place][:2] in seen:
            yield place
        seen.add(rows[place][:2])
