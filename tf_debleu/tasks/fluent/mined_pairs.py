"""Mining pairs: sentences of two styles that say the same thing, found by their shared words.

A corpus has such pairs when one style was written from the other, as a play and its modern version.
Two sentences are a pair if each is the other's nearest neighbour (Jin et al. 2019), by a margin
over the next nearest (Artetxe and Schwenk 2019).
"""

import collections
import itertools
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

# The margin is over the 4th and 5th nearest: the first three may all be rewrites of one sentence.
_BACKGROUND = slice(3, 5)
_MARGIN = 0.1
_BIGRAM_WEIGHT = 0.3  # against 1 for a word
# Any corpus has a few pairs by chance. Mining goes on only if `_LEAST_SHARE` of `_PROBES` sampled
# sentences have a match by `_CLEAR_MARGIN`.
_CLEAR_MARGIN, _LEAST_SHARE, _PROBES = 0.3, 0.15, 500


def mine_pairs(
    ours: Sequence[str], theirs: Sequence[str], *, most: int, random: np.random.Generator
) -> list[tuple[str, str]]:
    """The pairs found for at most `most` sentences. Empty if the corpus has only chance pairs."""
    if len(ours) > len(theirs):
        return [(a, b) for b, a in mine_pairs(theirs, ours, most=most, random=random)]
    sides = [[*dict.fromkeys(lines)] for lines in (ours, theirs)]
    weights = _weights(*sides)
    own, other = (_Index(lines, weights) for lines in sides)

    def matches(rows: np.ndarray, least_margin: float) -> list[tuple[str, str]]:
        found = []
        for line in (own.lines[row] for row in rows):
            partner, margin = other.nearest(line)
            if margin > least_margin and partner != line and own.nearest(partner)[0] == line:
                found.append((line, partner))
        return found

    rows = random.permutation(len(own.lines))
    if len(matches(rows[:_PROBES], _CLEAR_MARGIN)) < _LEAST_SHARE * len(rows[:_PROBES]):
        return []
    return matches(rows[:most], _MARGIN)


class _Index:
    """An inverted index for cosine similarity to `lines`, as weighted bags of words and bigrams."""

    def __init__(self, lines: Sequence[str], weights: Mapping[str, float]) -> None:
        self.lines, self._weights = lines, weights
        rows = collections.defaultdict(list)
        for row, line in enumerate(lines):
            for feature in _features(line):
                if feature in weights:
                    rows[feature].append(row)
        self._rows = {feature: np.array(found) for feature, found in rows.items()}
        self._norms = np.sqrt(self._products(self._rows)).clip(1e-9)

    def nearest(self, line: str) -> tuple[str, float]:
        """The nearest line, and the margin of its cosine over those of the next nearest."""
        features = [feature for feature in _features(line) if feature in self._weights]
        norm = max(sum(self._weights[feature] for feature in features) ** 0.5, 1e-9)
        cosines = self._products(features) / (norm * self._norms)
        count = min(_BACKGROUND.stop, len(cosines))
        top = np.sort(np.partition(cosines, -count)[-count:])[::-1]
        margin = top[0] - top[_BACKGROUND].mean() if count == _BACKGROUND.stop else 0.0
        return self.lines[cosines.argmax()], float(margin)

    def _products(self, features: Iterable[str]) -> np.ndarray:
        products = np.zeros(len(self.lines))
        for feature in features:
            products[self._rows[feature]] += self._weights[feature]
        return products


def _features(line: str) -> list[str]:
    words = line.split()
    return [*dict.fromkeys([*words, *map(" ".join, itertools.pairwise(words))])]


def _weights(ours: Sequence[str], theirs: Sequence[str]) -> dict[str, float]:
    """Each shared feature's squared IDF weight, lowered if one style prefers the feature."""
    own, other = (
        collections.Counter(feature for line in lines for feature in _features(line))
        for lines in (ours, theirs)
    )
    weights = {}
    for feature in own.keys() & other.keys():
        low, high = sorted((own[feature] / len(ours), other[feature] / len(theirs)))
        share = _BIGRAM_WEIGHT if " " in feature else 1.0
        weights[feature] = share * np.log(2 / (low + high)) ** 2 * low / high
    return weights
