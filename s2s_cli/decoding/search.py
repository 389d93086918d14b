"""The one search, in NumPy, over any engine. Greedy search is a beam of one, and sampling draws its one token."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from s2s_cli.decoding.engine import Engine, Floats, Ids, pad
from s2s_cli.text.tokenizer import END, START

REPEATED_TOKENS = 3  # the length of the runs that may not occur twice, when repetition is blocked

# (log-probabilities [rows, vocabulary], each row's sentence, position) -> each row's token
Sampler = Callable[[Floats, Ids, int], Ids]


class Hypothesis(NamedTuple):
    tokens: list[int]  # without <END>
    log_probability: float  # with <END>
    score: float


def normalized(log_probability: float, tokens: int, length_penalty: float) -> float:
    """The score that ranks hypotheses. Their length counts <END>."""
    return float(log_probability / (tokens + 1) ** length_penalty)


def search[StateT](
    engine: Engine[StateT],
    sources: Sequence[Sequence[int]],
    limits: Sequence[int],
    *,
    beam: int = 1,
    length_penalty: float = 1.0,
    block_repeats: bool = False,
    sampler: Sampler | None = None,
    scored: bool = True,
) -> list[list[Hypothesis]]:
    """Each sentence's `beam` best hypotheses, best first. One with as many tokens as its limit is made to end.

    A beam of one is faster if it need not be `scored`. Its scores are then NaN.
    """
    finished: list[list[Hypothesis]] = [[] for _ in sources]
    to_beat = np.full(len(sources), -np.inf)  # the worst score of a sentence that has `beam` finished hypotheses
    active, caps, capped_positions = np.arange(len(sources)), np.array(limits), set(limits)
    state, normalize = engine.start(pad(sources)), scored or beam > 1
    totals = np.zeros((len(sources), 1), np.float32)  # [sentences, hypotheses]; -inf marks an empty place
    history = np.full((len(sources), max(limits) + 2), START)  # a row for each hypothesis

    for position in range(max(limits) + 1):
        log_p, state = engine.step(history[:, position].copy(), state, normalize)
        log_p[:, : END + (position == 0)] = -np.inf  # padding, <UNK> and <START>; and no translation is empty
        if position in capped_positions:
            log_p[np.repeat(caps[active] == position, totals.shape[1]), END + 1 :] = -np.inf
        if block_repeats:
            _block_repeats(log_p, history[:, : position + 1])
        if beam > 1:
            parents, tokens, totals = _best_extensions(log_p, totals, beam)
            history = history[parents.ravel()]
        else:
            parents = np.arange(len(active))[:, None]
            tokens = (sampler(log_p, active, position) if sampler else log_p.argmax(1))[:, None]
            totals += log_p[parents, tokens]
        history[:, position + 1] = tokens.ravel()

        ended = (tokens.ravel() == END).nonzero()[0].tolist()
        for row in ended:
            total, sentence = totals.item(row), active[row // beam]
            totals.flat[row], best = -np.inf, finished[sentence]
            if total > -np.inf:
                ids, total = history[row, 1 : position + 1].tolist(), total if normalize else np.nan
                best.append(Hypothesis(ids, total, normalized(total, position, length_penalty)))
                best.sort(key=lambda hypothesis: -hypothesis.score)
                if len(best) >= beam:
                    del best[beam:]
                    to_beat[sentence] = best[-1].score
        if beam == 1 and not ended:
            continue

        going_on = _kept_rows(totals.max(1) / (position + 1) ** length_penalty > to_beat[active])
        if not len(going_on):
            break
        fewer = len(going_on) < len(active)
        state = engine.select(state, parents[going_on].ravel(), going_on if fewer else None)
        if fewer:
            history = history.reshape(len(active), beam, -1)[going_on].reshape(-1, history.shape[1])
            active, totals = active[going_on], totals[going_on]
    return finished


def _kept_rows(keep: NDArray[np.bool]) -> Ids:
    """The rows to keep, with the last ones in the places of those that go, so that an engine has few to move."""
    rows = keep.nonzero()[0]
    if len(rows) == len(keep):
        return rows
    places, gaps = np.arange(len(rows)), (~keep[: len(rows)]).nonzero()[0]
    places[gaps] = rows[len(rows) - len(gaps) :]
    return places


def _best_extensions(log_p: Floats, totals: Floats, count: int) -> tuple[Ids, Ids, Floats]:
    """The row, token and total of each sentence's `count` most probable extensions, each [sentences, count].

    Each round takes the best of the rows' best tokens and looks for the next best in that row alone, which
    is many times faster than partitioning all the candidates.
    """
    first_rows, flat_totals = np.arange(0, totals.size, totals.shape[1]), totals.ravel()
    best_tokens = log_p.argmax(1)
    best_totals = flat_totals + log_p[np.arange(totals.size), best_tokens]
    parents, tokens = np.empty((2, len(totals), count), np.int64)
    new_totals = np.empty((len(totals), count), np.float32)
    for place in range(count):
        rows = first_rows + best_totals.reshape(totals.shape).argmax(1)
        parents[:, place], tokens[:, place], new_totals[:, place] = rows, best_tokens[rows], best_totals[rows]
        if place + 1 < count:
            log_p[rows, tokens[:, place]] = -np.inf
            best_tokens[rows] = log_p[rows].argmax(1)
            best_totals[rows] = flat_totals[rows] + log_p[rows, best_tokens[rows]]
    return parents, tokens, new_totals


def _block_repeats(log_p: Floats, history: Ids) -> None:
    """Forbid each token that would complete a run of tokens for the second time."""
    if history.shape[1] >= REPEATED_TOKENS:
        runs = np.lib.stride_tricks.sliding_window_view(history, REPEATED_TOKENS, 1)
        rows, starts = np.nonzero((runs[:, :, :-1] == runs[:, -1:, 1:]).all(2) & (runs[:, :, -1] != END))
        log_p[rows, runs[rows, starts, -1]] = -np.inf


def seeded_sampler(seeds: Sequence[Sequence[int]], limits: Sequence[int], temperature: float) -> Sampler:
    """Each sentence draws from its own seed, so its sample does not depend on its batch."""
    draws = np.stack([1 - np.random.default_rng(seed).random(max(limits) + 1) for seed in seeds])  # in (0, 1]

    def sample(log_p: Floats, sentences: Ids, position: int) -> Ids:
        cumulative = np.exp((log_p - log_p.max(1, keepdims=True)) / temperature).cumsum(1, np.float64)
        tokens: Ids = (cumulative >= draws[sentences, position, None] * cumulative[:, -1:]).argmax(1)
        return tokens

    return sample


def force[StateT](
    engine: Engine[StateT], sources: Sequence[Sequence[int]], targets: Sequence[Sequence[int]]
) -> list[float]:
    """log p(target | source) of each pair, <END> included."""
    tokens = pad([[START, *target, END] for target in targets])
    totals, active = np.zeros(len(sources)), np.arange(len(sources))
    state = engine.start(pad(sources))
    for position in range(tokens.shape[1] - 1):
        log_p, state = engine.step(tokens[active, position], state)
        labels = tokens[active, position + 1]
        totals[active] += log_p[np.arange(len(active)), labels]
        going_on = _kept_rows(labels != END)
        if len(going_on) < len(active):
            active, state = active[going_on], engine.select(state, going_on, going_on)
    return [float(total) for total in totals]
