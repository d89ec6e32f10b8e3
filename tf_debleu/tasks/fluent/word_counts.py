"""A corpus's words, and how strongly each word and pair of words marks a style."""

import collections
import itertools
from collections.abc import Callable, Sequence

import numpy as np

EDGE, RARE = 0, 1  # the ids of a sentence boundary, and of any word outside the vocabulary
_MOST_WORDS = 7000
_MIN_COUNT = 4
# A bigram's own counts outweigh the log-odds of its two words once it has been seen this often.
_PRIOR_COUNT = 5.0


class CorpusWords:
    """`lines` has the sentences of each style, in lower case and with spaces between words.

    `embed` gives a pretrained model's unit vectors `[N, D]` for N words.
    """

    def __init__(
        self, lines: Sequence[Sequence[str]], embed: Callable[[Sequence[str]], np.ndarray]
    ) -> None:
        counts = collections.Counter(w for style in lines for line in style for w in line.split())
        common = [w for w, count in counts.most_common(_MOST_WORDS) if count >= _MIN_COUNT]
        self.words = ["", "", *common]
        self.ids = {word: index for index, word in enumerate(common, 2)}
        self.texts = [self._as_text(style) for style in lines]  # Each style's ids, end to end.
        self.vectors = np.pad(embed(common), [[2, 0], [0, 0]])
        self.is_word = np.array([any(map(str.isalpha, word)) for word in self.words])

    def bigrams(self, style: int) -> "Bigrams":
        return Bigrams(self.texts[style], len(self.words))

    def padded(self, sentences: Sequence[Sequence[str]]) -> np.ndarray:
        """Ids `[B, T]`, with one `EDGE` before each sentence and at least two after it."""
        ids = np.full([len(sentences), max(map(len, sentences), default=0) + 3], EDGE)
        for row, words in zip(ids, sentences, strict=True):
            row[1 : len(words) + 1] = [self.ids.get(word, RARE) for word in words]
        return ids

    def _as_text(self, lines: Sequence[str]) -> np.ndarray:
        sentences = ([*(self.ids.get(w, RARE) for w in line.split()), EDGE] for line in lines)
        return np.fromiter(itertools.chain([EDGE], *sentences), np.int64)


class Bigrams:
    """A bigram language model of one style."""

    def __init__(self, text: np.ndarray, size: int) -> None:
        self.text = text
        self.words = ((np.bincount(text, minlength=size) + 1) / len(text)).astype(np.float32)
        self.pairs, self.counts = np.unique(text[:-1] * size + text[1:], return_counts=True)
        first = self.pairs // size
        totals = np.bincount(first, self.counts, size) + 1
        kinds = np.bincount(first, minlength=size) + 1
        probs = np.outer((kinds / totals).astype(np.float32), self.words)
        # Subtract 1 from each count, so that a sentence's own bigrams do not make it look likely.
        probs.ravel()[self.pairs] += (self.counts - 1) / totals[first]
        self.log_probs = np.log(probs, out=probs)
        self.seen = np.zeros([size, size], bool)
        self.seen.ravel()[self.pairs] = self.counts > 1


def log_odds(old: Bigrams, new: Bigrams) -> np.ndarray:
    """`[words, words]`: what a word (column) adds to the log-odds of `new` after another (row)."""
    word_odds, size = np.log(new.words / old.words), len(new.words)
    word_odds[[EDGE, RARE]] = 0
    odds, pairs = np.tile(word_odds, [size, 1]), np.union1d(old.pairs, new.pairs)
    first, second = np.divmod(pairs, size)
    sizes = np.log(len(new.text) / len(old.text))
    expected = 1 / (1 + np.exp(-(word_odds[first] + word_odds[second] + sizes)))
    counts = _PRIOR_COUNT * np.stack([1 - expected, expected]).clip(1e-6)
    for side, style in zip(counts, (old, new), strict=True):
        side[np.searchsorted(pairs, style.pairs)] += style.counts
    odds[first, second] = np.log(counts[1] / counts[0]) - sizes - word_odds[first]
    return odds
