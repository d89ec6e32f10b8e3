"""Stand-ins for a model that trained on too few spans to learn numbered ones.

They are words that it always translates alike: shown "lamp" in place of "%s", it writes "Lampe".
"""

import collections
import itertools
import statistics
from collections.abc import Sequence

import regex

from tf_debleu.text.patterns import CLUSTERED

WORD = regex.compile(r"[\pL\pM]+")
_UNSPACED = regex.compile(rf"[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}{CLUSTERED}]")
_MOST_WORDS = 40
_FEWEST_TIMES = 10
_LOWEST_DICE = 0.9
_FROM_EACH_END = 3


def find_nouns(sources: Sequence[str], targets: Sequence[str]) -> list[tuple[str, str]]:
    """A few words with their translations. Those that come early in a sentence are first.

    A word comes with the article, if any, that it has when it begins a sentence: "the baker".
    """
    pairs = zip(map(WORD.findall, sources), map(WORD.findall, targets), strict=True)
    short = [(s, t) for s, t in pairs if s and max(len(s), len(t)) <= _MOST_WORDS]
    translations = _translations(short)
    # Without a tagger, a noun is a word that mostly follows the words that final words follow.
    leads = {word for source, _ in short if source[-1] in translations for word in source[-2:-1]}
    places, is_led = collections.defaultdict(list), collections.defaultdict(list)
    for source, _ in short:
        for place, word in enumerate(source):
            places[word].append((place + 1) / len(source))
            is_led[word].append(place > 0 and source[place - 1] in leads)
    nouns = [word for word in translations if statistics.fmean(is_led[word]) >= 0.8]
    nouns.sort(key=lambda word: (statistics.fmean(places[word]), word))
    del nouns[_FROM_EACH_END:-_FROM_EACH_END]
    openings = collections.Counter(" ".join(s[:2]) for s, _ in short if s[0].lower() in leads)
    phrases = {x.split()[-1]: x for x, _ in reversed(openings.most_common())}
    return [(phrases.get(word, word), translations[word]) for word in nouns]


def _translations(pairs: Sequence[tuple[list[str], list[str]]]) -> dict[str, str]:
    """The words that nearly always occur with one word of the other side, by Dice's coefficient."""
    in_source, in_target = (
        collections.Counter(word for pair in pairs for word in set(pair[side])) for side in (0, 1)
    )
    together = collections.Counter(
        both for source, target in pairs for both in itertools.product(set(source), set(target))
    )
    found = [
        (a, b)
        for (a, b), count in together.items()
        if count >= _FEWEST_TIMES and 2 * count >= _LOWEST_DICE * (in_source[a] + in_target[b])
    ]
    # Half of a phrase, as "Francisco" is, would leave the other half in the output.
    bigrams = collections.Counter(x for _, target in pairs for x in itertools.pairwise(target))
    halves = {w for both, count in bigrams.items() for w in both if count > 0.7 * in_target[w]}
    return {a: b for a, b in found if b not in halves and not _UNSPACED.search(a + b)}
