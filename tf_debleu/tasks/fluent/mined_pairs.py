"""Twins: sentences of two styles that say the same thing, found by the words that they share.

A corpus has them when one style was written from the other, as a play and its modern version. A
sentence's nearest in the other style is its twin if each is the other's nearest (Jin et al. 2019),
and stands well clear of the next few (Artetxe and Schwenk 2019).
"""

import collections
import itertools
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

# The nearest three may all be true, as several people's rewrites of one sentence.
_BACKGROUND = slice(3, 5)
_MARGIN = 0.1
_PAIR_SHARE = 0.3  # of a word's weight
# By chance a few sentences of any corpus look like twins. It takes this share of clear ones.
_CLEAR_MARGIN, _LEAST_SHARE, _PROBES = 0.3, 0.15, 500


def mine_pairs(
    ours: Sequence[str], theirs: Sequence[str], *, most: int, random: np.random.Generator
) -> list[tuple[str, str]]:
    """Those of at most `most` sentences, or none if the styles only resemble each other."""
    if len(ours) > len(theirs):
        return [(a, b) for b, a in mine_pairs(theirs, ours, most=most, random=random)]
    sides = [[*dict.fromkeys(lines)] for lines in (ours, theirs)]
    weights = _weights(*sides)
    own, other = (_Index(lines, weights) for lines in sides)

    def matches(rows: np.ndarray, least_margin: float) -> list[tuple[str, str]]:
        found = []
        for line in (own.lines[row] for row in rows):
            twin, margin = other.nearest(line)
            if margin > least_margin and twin != line and own.nearest(twin)[0] == line:
                found.append((line, twin))
        return found

    rows = random.permutation(len(own.lines))
    if len(matches(rows[:_PROBES], _CLEAR_MARGIN)) < _LEAST_SHARE * len(rows[:_PROBES]):
        return []
    return matches(rows[:most], _MARGIN)


class _Index:
    """The cosines of a sentence with all of `lines`, as bags of weighted words and word pairs."""

    def __init__(self, lines: Sequence[str], weights: Mapping[str, float]) -> None:
        self.lines, self._weights = lines, weights
        rows = collections.defaultdict(list)
        for row, line in enumerate(lines):
            for feature in _features(line):
                if feature in weights:
                    rows[feature].append(row)
        self._rows = {feature: np.array(found) for feature, found in rows.items()}
        self._sizes = np.sqrt(self._products(self._rows)).clip(1e-9)

    def nearest(self, line: str) -> tuple[str, float]:
        """The nearest line, and by how much its cosine passes the background's."""
        features = [feature for feature in _features(line) if feature in self._weights]
        size = max(sum(self._weights[feature] for feature in features) ** 0.5, 1e-9)
        cosines = self._products(features) / (size * self._sizes)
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
    """Squared. A feature counts by its rarity, and less if one style prefers it."""
    own, other = (
        collections.Counter(feature for line in lines for feature in _features(line))
        for lines in (ours, theirs)
    )
    weights = {}
    for feature in own.keys() & other.keys():
        low, high = sorted((own[feature] / len(ours), other[feature] / len(theirs)))
        share = _PAIR_SHARE if " " in feature else 1.0
        weights[feature] = share * np.log(2 / (low + high)) ** 2 * low / high
    return weights
