"""Retelling sentences in another style, by swapping their clauses for ones that people wrote.

"It took us two hours" has no word to swap. But the other style has "it took us no time at all", and
the two are near each other once the words that mark a style count for little.
"""

import collections
import re
from collections.abc import Sequence

import numpy as np

from tf_debleu.tasks.fluent.word_counts import EDGE, RARE, CorpusWords, log_odds
from tf_debleu.tasks.task import spread

_MOST_LINES, _MOST_CLAUSES = 300_000, 100_000  # of the other style, to choose from
_SHORTEST, _LONGEST = 3, 14  # a clause's words
_JOINERS, _COMMAS = 2, ",\uff0c\u3001\u060c"  # Latin, Chinese, Japanese and Arabic
_MARKED = 1.5  # the log-odds from which a clause counts as being in a style
_FADE = 0.25  # A word's weight is its rarity, times e to the minus this for each nat of log-odds.
_LEAST_COSINE = 0.82  # Below this, most pairs are about different things.
# In choosing among near clauses, a cosine gains for each nat of style up to `_STYLE_ENOUGH`, and
# loses for each word that the lengths differ by.
_STYLE_GAIN, _STYLE_ENOUGH, _LENGTH_COST = 0.02, 5.0, 0.01
_CHUNK = 200


class ClauseSwapper:
    """Retells sentences of the style `old` with clauses of the style `new`."""

    def __init__(self, corpus: CorpusWords, old: int, new: int) -> None:
        own, other = map(corpus.bigrams, (old, new))
        self._corpus, self._odds = corpus, log_odds(own, other)
        lines = len(corpus.lines[old]) + len(corpus.lines[new])
        counts = own.words * len(own.text) + other.words * len(other.text)
        weights = np.log1p(lines / counts) * np.exp(-_FADE * abs(np.log(other.words / own.words)))
        self._vectors = (corpus.vectors * weights[:, None]).astype(np.float32)
        joints = "|".join([r"[^\w\s'$-]+", *map(re.escape, _joiners(corpus))])
        self._joint = re.compile(rf"((?:(?:^| )(?:{joints})(?= |$))+ ?)")

        theirs = spread(corpus.lines[new], _MOST_LINES)
        found = collections.Counter(c for line in theirs for c in self._parts(line)[::2])
        clauses = [clause for clause, _ in found.most_common() if self._fits(clause)]
        styles = np.array([self._style(clause) for clause in clauses], np.float32)
        kept = np.flatnonzero(styles > _MARKED)[:_MOST_CLAUSES]
        self._clauses = [clauses[row] for row in kept]
        self._gains = _STYLE_GAIN * np.minimum(styles[kept], _STYLE_ENOUGH)
        self._embedded, self._lengths = self._embed(self._clauses)

    def swap(self, lines: Sequence[str]) -> list[str | None]:
        """`None` for a line that has no clause in the old style, or one without a near clause."""
        split = [self._parts(line) for line in lines]
        marked = {c: None for parts in split for c in parts[::2] if self._style(c) < -_MARKED}
        swaps = marked | self._near_clauses([*filter(self._fits, marked)])
        retold = ([swaps.get(part, part) for part in parts] for parts in split)
        return [
            None if new == old or None in new else "".join(filter(None, new))
            for old, new in zip(split, retold, strict=True)
        ]

    def _near_clauses(self, wanted: Sequence[str]) -> dict[str, str]:
        found = {}
        for start in range(0, len(wanted) if self._clauses else 0, _CHUNK):
            vectors, lengths = self._embed(chunk := wanted[start : start + _CHUNK])
            rows = zip(chunk, vectors @ self._embedded.T, lengths, strict=True)
            for clause, cosines, length in rows:
                best = np.argmax(cosines + self._gains - _LENGTH_COST * abs(self._lengths - length))
                near = self._clauses[best]
                if cosines[best] > _LEAST_COSINE and _numbers(clause) == _numbers(near):
                    found[clause] = near
        return found

    def _parts(self, line: str) -> list[str]:
        """Clauses, and between them what joins them. "Hot and fresh" is too short to part."""
        first, *rest = self._joint.split(line)
        parts = [first]
        for joint, clause in zip(rest[::2], rest[1::2], strict=True):
            if (
                parts[-1]
                and clause
                and min(len(c.split()) for c in (parts[-1], clause)) < _SHORTEST
            ):
                parts[-1] += joint + clause
            else:
                parts += [joint, clause]
        return parts

    def _fits(self, clause: str) -> bool:
        """A rare word has no vector, so nothing would show that a swap lost it."""
        words = clause.split()
        return _SHORTEST <= len(words) <= _LONGEST and all(w in self._corpus.ids for w in words)

    def _style(self, clause: str) -> float:
        ids = [self._corpus.ids.get(word, RARE) for word in clause.split()]
        return float(self._odds[[EDGE, *ids][:-1], ids].sum())

    def _embed(self, clauses: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Unit vectors `[N, D]`, and lengths `[N]`."""
        vectors = np.zeros([len(clauses), self._vectors.shape[1]], np.float32)
        for vector, clause in zip(vectors, clauses, strict=True):
            vector += self._vectors[[self._corpus.ids[word] for word in clause.split()]].sum(0)
            vector /= max(np.linalg.norm(vector), 1e-9)
        return vectors, np.array([len(clause.split()) for clause in clauses], np.float32)


def _numbers(clause: str) -> list[str]:
    return re.findall(r"\d+", clause)


def _joiners(corpus: CorpusWords) -> list[str]:
    """The words that often follow a comma and seldom begin a sentence, such as "and" and "but"."""
    text, size = np.concatenate(corpus.texts), len(corpus.words)
    after_comma, first = (
        np.bincount(text[1:][np.isin(text[:-1], before)], minlength=size) * corpus.is_word
        for before in ([corpus.ids.get(comma, -1) for comma in _COMMAS], [EDGE])
    )
    scores = after_comma**2 / (after_comma + first + 1)
    return [corpus.words[word] for word in np.argsort(-scores)[:_JOINERS] if scores[word]]
