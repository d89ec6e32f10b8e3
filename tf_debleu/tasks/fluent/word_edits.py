"""Making the first training pairs, by editing real sentences towards another style word by word.

Word counts choose the edits. A word is replaced by a similar one that the other style prefers, as
"friendly" by "rude", or an optional word such as "not" is inserted or deleted. The model learns to
undo the edits, so a clumsy edit only affects its input: its targets are always real sentences.
"""

import collections
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

_EDGE, _RARE = 0, 1  # the ids of a sentence boundary, and of any word outside the vocabulary
_MOST_WORDS = 7000
_MIN_COUNT = 4
_CONTEXT_WORDS = 600  # the commonest words, which serve as contexts in measuring similarity
_NEIGHBOURS = 24  # candidate replacements for each word
_INSERTED = 24  # candidate words to insert
_MOST_EDITS = 4
_CHUNK = 250
# A bigram's own counts outweigh the log-odds of its two words once it has been seen this often.
_PRIOR_COUNT = 5.0
# A replacement must move the style's log-odds by this much, so that topic words are left alone.
_LEAST_SHIFT = 0.7
# The terms of an edit's gain, in nats. The main one is the evidence for the old style it removes.
_IGNORED_LOG_ODDS = 0.7  # weaker evidence for the old style does not count
_NEW_EVIDENCE = 0.3  # low, since adding new-style words beside old-style ones is a contradiction
_FIRST_PUSH = 0.4  # on the whole sentence's log-odds, for its first edit only
_FIT = 0.6  # on the loss of bigram log-probability
_SIMILARITY = 6.0  # on the squared distance between a word and its replacement
_ADDED_OR_DROPPED = 1.2  # the base cost of an insertion or a deletion
_UNSEEN_PAIR = 1.5  # for each unseen bigram that an insertion makes
_NOISE = 0.5  # the scale of the Gumbel noise that varies the choice
_OVERUSE = 1.5  # on how much more often a word has been put in than its frequency warrants
_STYLE_ENOUGH = 3.0  # log-odds beyond this gain nothing more


class Edited(NamedTuple):
    text: str
    quality: float  # higher where fewer and smaller edits gave more of the style


class _Bigrams:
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


def _log_odds(old: _Bigrams, new: _Bigrams) -> np.ndarray:
    """`[words, words]`: what a word (column) adds to the log-odds of `new` after another (row)."""
    word_odds, size = np.log(new.words / old.words), len(new.words)
    word_odds[[_EDGE, _RARE]] = 0
    odds, pairs = np.tile(word_odds, [size, 1]), np.union1d(old.pairs, new.pairs)
    first, second = np.divmod(pairs, size)
    sizes = np.log(len(new.text) / len(old.text))
    expected = 1 / (1 + np.exp(-(word_odds[first] + word_odds[second] + sizes)))
    counts = _PRIOR_COUNT * np.stack([1 - expected, expected]).clip(1e-6)
    for side, style in zip(counts, (old, new), strict=True):
        side[np.searchsorted(pairs, style.pairs)] += style.counts
    odds[first, second] = np.log(counts[1] / counts[0]) - sizes - word_odds[first]
    return odds


class WordEditor:
    """`lines` has the sentences of each style, in lower case and with spaces between words.

    `embed` gives a pretrained model's unit vectors `[N, D]` for N words.
    """

    def __init__(
        self, lines: Sequence[Sequence[str]], embed: Callable[[Sequence[str]], np.ndarray]
    ) -> None:
        counts = collections.Counter(w for style in lines for line in style for w in line.split())
        common = [w for w, count in counts.most_common(_MOST_WORDS) if count >= _MIN_COUNT]
        self._words = ["", "", *common]
        self._ids = {word: index for index, word in enumerate(common, 2)}
        self._texts = [self._as_text(style) for style in lines]
        usage = _usage_vectors(np.concatenate(self._texts), len(self._words))
        meaning = np.pad(embed(common), [[2, 0], [0, 0]])
        similarities = (usage @ usage.T + meaning @ meaning.T) / 2
        # Punctuation and numbers are never edited.
        self._is_word = np.array([any(map(str.isalpha, word)) for word in self._words])
        similarities[:, ~self._is_word] = similarities[~self._is_word] = -1
        np.fill_diagonal(similarities, -1)
        self._similarities = similarities

    def edit(
        self, lines: Sequence[str], old: int, new: int, random: np.random.Generator
    ) -> list[Edited]:
        """`lines` of the style `old`, pushed towards `new`. Some may stay as they are."""
        own, other = (_Bigrams(self._texts[style], len(self._words)) for style in (old, new))
        search = _Search(own, other, self._similarities, self._is_word, random)
        sentences, qualities = [line.split() for line in lines], np.zeros(len(lines))
        by_length = np.argsort([len(words) for words in sentences], kind="stable")
        for start in range(0, len(lines), _CHUNK):
            rows = by_length[start : start + _CHUNK]
            qualities[rows] = self._edit_in_place([sentences[row] for row in rows], search)
        return [
            Edited(" ".join(w), quality) for w, quality in zip(sentences, qualities, strict=True)
        ]

    def _edit_in_place(self, sentences: list[list[str]], search: "_Search") -> np.ndarray:
        costs, rows = np.full(len(sentences), np.inf), np.arange(len(sentences))
        before = search.style(self._padded(sentences, rows))[1]
        for turn in range(_MOST_EDITS):
            gains, spent, places, removed, words = search.best(
                self._padded(sentences, rows), first_edit=not turn
            )
            made = gains > -np.inf
            for index in np.flatnonzero(made):
                added = [self._words[words[index]]] if words[index] else []
                sentences[rows[index]][places[index] : places[index] + removed[index]] = added
            if not (rows := rows[made]).size:
                break
            costs[rows] = spent[made] + (costs[rows] if turn else 0)
        lengths = np.array([max(len(words), 1) for words in sentences])
        style, left = search.style(self._padded(sentences, np.arange(len(sentences))))
        return (
            style + np.minimum(before - left, _STYLE_ENOUGH) - (3 * left + 2 * costs) / lengths**0.5
        )

    def _padded(self, sentences: Sequence[Sequence[str]], rows: np.ndarray) -> np.ndarray:
        ids = np.full([len(rows), max(len(sentences[row]) for row in rows) + 3], _EDGE)
        for padded, row in zip(ids, rows, strict=True):
            padded[1 : len(sentences[row]) + 1] = [self._ids.get(w, _RARE) for w in sentences[row]]
        return ids

    def _as_text(self, lines: Sequence[str]) -> np.ndarray:
        sentences = ([*(self._ids.get(w, _RARE) for w in line.split()), _EDGE] for line in lines)
        return np.fromiter(itertools.chain([_EDGE], *sentences), np.int64)


class _Search:
    """Scores every possible one-word edit of a sentence, from the style `old` towards `new`."""

    def __init__(
        self,
        old: _Bigrams,
        new: _Bigrams,
        similarities: np.ndarray,
        is_word: np.ndarray,
        random: np.random.Generator,
    ) -> None:
        self._new, self._odds, self._random = new, _log_odds(old, new), random
        self._frequencies, word_odds = np.log(new.words), np.log(new.words / old.words)
        self._word_odds = word_odds
        lacking = np.where(word_odds > 1, new.words - old.words, 0)
        self._due_shares, self._uses = lacking / max(lacking.sum(), 1e-9), np.zeros(len(lacking))
        allowed = np.where(word_odds - word_odds[:, None] > _LEAST_SHIFT, similarities, -1)
        count = min(_NEIGHBOURS, len(allowed) - 1)
        self._neighbours = np.argpartition(-allowed, count, axis=1)[:, :count]
        nearness = np.take_along_axis(allowed, self._neighbours, axis=1)
        self._swap_costs = np.where(nearness > 0, _SIMILARITY * (1 - nearness) ** 2, np.inf)
        self._drop_costs, add_costs = (
            np.where(is_word & (sign * word_odds > 1), _deletion_cost(*pair), np.inf)
            for sign, pair in ((-1, (old, new)), (1, (new, old)))
        )
        self._added = np.argsort(add_costs - self._frequencies)[:_INSERTED]
        self._add_costs = add_costs[self._added]

    def style(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For sentences `[B, T]`: the new style's log-odds, and the evidence left for the old."""
        pairs = ids[:, :-1], ids[:, 1:]
        odds = np.where(np.maximum(*pairs) > _EDGE, self._odds[pairs], 0)
        left = np.maximum(-odds - _IGNORED_LOG_ODDS, 0).sum(axis=1)
        return np.minimum(odds.sum(axis=1), _STYLE_ENOUGH), left

    def best(self, ids: np.ndarray, *, first_edit: bool) -> tuple[np.ndarray, ...]:
        """Each row's best edit: its gain, cost, position, words removed (0 or 1) and new word's id.

        At each position, the candidates are the replacements, a deletion, and the insertions.
        """
        left, here, right = (ids[:, start : ids.shape[1] - 2 + start, None] for start in range(3))
        swapped, added = self._neighbours[here[..., 0]], self._added[None, None]

        def changes(of: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
            before = of(left, here) + of(here, right)
            swaps = of(left, swapped) + of(swapped, right) - before
            additions = of(left, added) + of(added, here) - of(left, here)
            return np.concatenate([swaps, of(left, right) - before, additions], axis=2)

        def evidence(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            return np.minimum(self._odds[first, second] + _IGNORED_LOG_ODDS, 0)

        log_freq, shape = self._frequencies, (*here.shape[:2], len(self._added))
        words = np.concatenate([swapped, 0 * here, np.broadcast_to(added, shape)], axis=2)
        removes = (np.arange(words.shape[2]) <= swapped.shape[2]).astype(int)
        # Nothing is inserted into the padding, and a sentence's only word is never deleted.
        unseen = 2 - self._new.seen[left, added].astype(int) - self._new.seen[added, here]
        has_room = (unseen < 2) & (np.maximum(left, here) > _EDGE)
        add_costs = np.where(has_room, self._add_costs + _UNSEEN_PAIR * unseen, np.inf)
        drop_costs = np.where(np.maximum(left, right) > _EDGE, self._drop_costs[here], np.inf)
        costs = np.concatenate([self._swap_costs[here[..., 0]], drop_costs, add_costs], axis=2)
        fit = changes(lambda first, second: self._new.log_probs[first, second])
        # Divide out the words' own frequencies, or the commonest words would always fit best.
        fit += removes * log_freq[here] - np.where(words > 0, log_freq[words], 0)
        costs -= _FIT * np.minimum(fit, 0)
        new_evidence = np.maximum(self._word_odds[words], 0) * (removes & (words > 0))
        gains = changes(evidence) + _NEW_EVIDENCE * new_evidence - costs
        gains -= _OVERUSE * self._overuse()[words]
        if first_edit:
            # A sentence with nothing of the old style to remove can only gain the new one.
            odds = self.style(ids)[0][:, None, None] + changes(lambda *pair: self._odds[pair])
            gains += _FIRST_PUSH * np.clip(odds, -_STYLE_ENOUGH, _STYLE_ENOUGH)
        else:
            gains = np.where(gains > 0, gains, -np.inf)

        near_best = gains >= gains.max(axis=(1, 2), keepdims=True) - 3 * _NOISE
        noisy = np.where(near_best, gains + _NOISE * self._random.gumbel(size=gains.shape), -np.inf)
        places, kinds = np.divmod(noisy.reshape(len(ids), -1).argmax(axis=1), words.shape[2])
        chosen = np.arange(len(ids)), places, kinds
        np.add.at(self._uses, words[chosen][gains[chosen] > -np.inf], 1)
        return gains[chosen], costs[chosen], places, removes[kinds], words[chosen]

    def _overuse(self) -> np.ndarray:
        """A penalty for each word. Without it a few strong words would be used in every edit."""
        ratios = (self._uses + 1) / (self._due_shares * self._uses[_RARE:].sum() + 1)
        return np.where(self._due_shares > 0, np.log(ratios).clip(-1, 3), 0)


def _deletion_cost(own: _Bigrams, other: _Bigrams) -> np.ndarray:
    """For each word: how much less likely the other style finds its neighbours without it."""
    left, word, right = own.text[:-2], own.text[1:-1], own.text[2:]
    ratios = np.exp(np.minimum(other.log_probs[left, right] - own.log_probs[word, right], 0))
    size = len(own.words)
    mean = (np.bincount(word, ratios, size) + 0.01) / (np.bincount(word, minlength=size) + 1)
    return _ADDED_OR_DROPPED - np.log(mean)


def _usage_vectors(text: np.ndarray, size: int) -> np.ndarray:
    """Unit vectors `[size, any]` of the common words that stand near each word (positive PMI)."""
    width, parts = min(_CONTEXT_WORDS, size), []
    for offset, weight in ((-1, 1.0), (1, 1.0), (-2, 0.5), (2, 0.5)):
        near = np.roll(text, -offset)
        pairs = (text * width + near)[near < width]
        counts = np.bincount(pairs, minlength=size * width).reshape(size, width)
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(counts.sum(), 1)
        association = np.maximum(np.log((counts + 0.1) / (expected + 0.1)), 0)
        parts.append((weight * association * np.sqrt(np.log1p(counts))).astype(np.float32))
    vectors = np.hstack(parts)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
