"""Pieces for Thai, Lao, Khmer, Burmese and Tibetan, which put no space between words.

WordPiece would take each clause for a word, and learn whole clauses that never come again.
"""

import collections
import itertools
from collections.abc import Mapping

import regex

from tf_debleu.text.patterns import CLUSTERED

CLUSTERED_RUN = regex.compile(f"[{CLUSTERED}]+")
# A consonant, with the vowels written around it and the consonants stacked under it.
CLUSTER = (
    f"[\u0e40-\u0e44\u0ec0-\u0ec4]?[{CLUSTERED}]"
    "(?:[\u1039\u17d2]\\pL|[\\pM\u0e30\u0e32\u0e33\u0eb0\u0eb2\u0eb3])*"
)
_COUNTED_CLAUSES = 30_000
_MOST_CLUSTERS = 4
_FEWEST_TIMES = 10
# Clusters make one piece if, wherever it is cut, the rarer part is in it at least this often.
_COHESION = 0.3


def unspaced_pieces(counts: Mapping[str, int]) -> list[str]:
    """The clusters in `counts`, and runs of them that hold together, commonest first."""
    clauses = [(run, n) for word, n in counts.items() for run in CLUSTERED_RUN.findall(word)]
    grams: collections.Counter[tuple[str, ...]] = collections.Counter()
    for clause, count in clauses[:: 1 + len(clauses) // _COUNTED_CLAUSES]:
        clusters = tuple(regex.findall(CLUSTER, clause))
        for start, size in itertools.product(range(len(clusters)), range(1, _MOST_CLUSTERS + 1)):
            if start + size <= len(clusters):
                grams[clusters[start : start + size]] += count

    def holds_together(gram: tuple[str, ...], count: int) -> bool:
        parts = (min(grams[gram[:cut]], grams[gram[cut:]]) for cut in range(1, len(gram)))
        return count >= _FEWEST_TIMES and all(count >= _COHESION * rarer for rarer in parts)

    return ["".join(gram) for gram, count in grams.most_common() if holds_together(gram, count)]


def without_unspaced(counts: Mapping[str, int]) -> collections.Counter[str]:
    """The counts of the words in other scripts, such as names and numbers."""
    rest: collections.Counter[str] = collections.Counter()
    for word, count in counts.items():
        for part in filter(None, CLUSTERED_RUN.split(word)):
            rest[part] += count
    return rest
