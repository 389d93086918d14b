"""Synthetic pairs that teach a model to carry marks across, since most corpora have no placeholder or tag.

A word and its translation are replaced by a placeholder, or wrapped in tags, on both sides of a real pair.
"""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

from s2s_cli.text.masking import SLOTS, WORDS, mask_pair
from s2s_cli.text.spans import find_spans

SHARE = 0.05  # of the corpus
SAMPLE = 8000  # pairs, from which the translations of words are learnt and the drills are made
MOST_WORDS = 40
COMMON = 0.08  # a word in a larger share of the sentences is grammar, and no placeholder would stand for it
LEAST_DICE = 0.5
FORMS = ["{{{0}}}"] * 5 + ["<t{0}>{1}</t{0}>"] * 4 + ["{1} {{{0}}}"]  # by the number of the link and its words

Words = list[re.Match[str]]
Link = tuple[tuple[int, int], tuple[int, int]]  # where a word stands in the source, and its translation in the target


def make_drills(pairs: Sequence[tuple[str, str]], corpus_size: int) -> list[tuple[str, str]]:
    """`pairs` are a random sample of a corpus, and have no spans."""
    rng = random.Random(0)
    sentences = [[list(WORDS.finditer(side)) for side in pair] for pair in pairs[:SAMPLE]]
    sentences = [sides for sides in sentences if all(1 < len(words) <= MOST_WORDS for words in sides)]
    lexicon, drills = _lexicon(sentences), list[tuple[str, str]]()
    for source, target in sentences:
        if len(drills) + 1 > SHARE * corpus_size:
            break
        if links := list(_links(source, target, lexicon)):
            links = rng.sample(links, min(len(links), rng.choice([1, 1, 2, 2, 3, 4])))
            forms = [rng.choice(FORMS) for _ in links]
            texts = [
                _rewritten(words[0].string, [link[side] for link in links], forms)
                for side, words in enumerate((source, target))
            ]
            drills.append(mask_pair(texts[0], texts[1], find_spans(texts[0]), first=rng.randrange(len(SLOTS))))
    return drills


def _lexicon(sentences: Sequence[Sequence[Words]]) -> set[tuple[str, str]]:
    """The pairs of words that mostly occur together, by Dice's coefficient."""
    bags = [[{word[0].lower() for word in words} for words in sides] for sides in sentences]
    counts = [Counter(word for bag in bags for word in bag[side]) for side in (0, 1)]
    usable = [{word for word, count in own.items() if 2 <= count <= COMMON * len(bags)} for own in counts]
    together: Counter[tuple[str, str]] = Counter()
    for source, target in bags:
        together.update(product(source & usable[0], target & usable[1]))
    return {
        (source, target)
        for (source, target), count in together.items()
        if count >= 2 and 2 * count >= LEAST_DICE * (counts[0][source] + counts[1][target])
    }


def _links(source: Words, target: Words, lexicon: set[tuple[str, str]]) -> Iterator[Link]:
    """Runs of words that translate each other and nothing else. A name or a number translates itself."""
    sources, targets = ([word[0].lower() for word in words] for words in (source, target))
    by_origin = defaultdict[tuple[int, ...], list[int]](list)
    for place, word in enumerate(targets):
        copied = len(word) > 2 or word.isdigit()
        origin = tuple(at for at, other in enumerate(sources) if (other, word) in lexicon or (copied and other == word))
        by_origin[origin].append(place)
    uses = Counter(place for origin in by_origin for place in origin)
    for origin, places in by_origin.items():
        if (
            origin
            and all(uses[at] == 1 for at in origin)
            and all(run[-1] - run[0] < len(run) for run in (origin, places))
        ):
            yield (
                (source[origin[0]].start(), source[origin[-1]].end()),
                (target[places[0]].start(), target[places[-1]].end()),
            )


def _rewritten(sentence: str, places: Sequence[tuple[int, int]], forms: Sequence[str]) -> str:
    for number, (start, end) in sorted(enumerate(places), key=lambda each: each[1], reverse=True):
        sentence = sentence[:start] + forms[number].format(number, sentence[start:end]) + sentence[end:]
    return sentence
