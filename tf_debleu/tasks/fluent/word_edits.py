"""Making the first training pairs, by editing real sentences towards another style word by word.

Word counts choose the edits. A word is replaced by a similar one that the other style prefers, as
"friendly" by "rude", or an optional word such as "not" is inserted or deleted. The model learns to
undo the edits, so a clumsy edit only affects its input: its targets are always real sentences.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tf_debleu.tasks.fluent.word_counts import EDGE, RARE, Bigrams, CorpusWords, log_odds

_CONTEXT_WORDS = 600  # the commonest words, which serve as contexts in measuring similarity
_NEIGHBOURS = 24  # candidate replacements for each word
_INSERTED = 24  # candidate words to insert
_MOST_EDITS = 4
_CHUNK = 250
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


class WordEditor:
    def __init__(self, corpus: CorpusWords) -> None:
        usage = _usage_vectors(np.concatenate(corpus.texts), len(corpus.words))
        similarities = (usage @ usage.T + corpus.vectors @ corpus.vectors.T) / 2
        # Punctuation and numbers are never edited.
        similarities[:, ~corpus.is_word] = similarities[~corpus.is_word] = -1
        np.fill_diagonal(similarities, -1)
        self._corpus, self._similarities = corpus, similarities

    def edit(
        self, lines: Sequence[str], old: int, new: int, random: np.random.Generator
    ) -> list[Edited]:
        """`lines` of the style `old`, pushed towards `new`. Some may stay as they are."""
        own, other = map(self._corpus.bigrams, (old, new))
        search = _Search(own, other, self._similarities, self._corpus.is_word, random)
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
        before = search.style(self._corpus.padded(sentences))[1]
        for turn in range(_MOST_EDITS):
            gains, spent, places, removed, words = search.best(
                self._corpus.padded([sentences[row] for row in rows]), first_edit=not turn
            )
            made = gains > -np.inf
            for index in np.flatnonzero(made):
                added = [self._corpus.words[words[index]]] if words[index] else []
                sentences[rows[index]][places[index] : places[index] + removed[index]] = added
            if not (rows := rows[made]).size:
                break
            costs[rows] = spent[made] + (costs[rows] if turn else 0)
        lengths = np.array([max(len(words), 1) for words in sentences])
        style, left = search.style(self._corpus.padded(sentences))
        return (
            style + np.minimum(before - left, _STYLE_ENOUGH) - (3 * left + 2 * costs) / lengths**0.5
        )


class _Search:
    """Scores every possible one-word edit of a sentence, from the style `old` towards `new`."""

    def __init__(
        self,
        old: Bigrams,
        new: Bigrams,
        similarities: np.ndarray,
        is_word: np.ndarray,
        random: np.random.Generator,
    ) -> None:
        self._new, self._odds, self._random = new, log_odds(old, new), random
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
        odds = np.where(np.maximum(*pairs) > EDGE, self._odds[pairs], 0)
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
        has_room = (unseen < 2) & (np.maximum(left, here) > EDGE)
        add_costs = np.where(has_room, self._add_costs + _UNSEEN_PAIR * unseen, np.inf)
        drop_costs = np.where(np.maximum(left, right) > EDGE, self._drop_costs[here], np.inf)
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
        ratios = (self._uses + 1) / (self._due_shares * self._uses[RARE:].sum() + 1)
        return np.where(self._due_shares > 0, np.log(ratios).clip(-1, 3), 0)


def _deletion_cost(own: Bigrams, other: Bigrams) -> np.ndarray:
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
