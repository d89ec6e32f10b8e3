import collections

import numpy as np
import pytest
import tensorflow as tf

from tf_debleu.tasks.style.perplexity import TrigramModel
from tf_debleu.text.vocabulary import BOS_ID, EOS_ID

SIZE = 12


def sentences(count, seed, words):
    rng = np.random.default_rng(seed)
    return [rng.integers(3, words, rng.integers(0, 6)).tolist() for _ in range(count)]


def trigrams(text):
    padded = ([BOS_ID, BOS_ID, *ids, EOS_ID] for ids in text)
    return [tuple(ids[i : i + 3]) for ids in padded for i in range(len(ids) - 2)]


def kneser_ney(counts, ngram):
    if not ngram:
        return 1 / SIZE
    lower = kneser_ney(collections.Counter(seen[1:] for seen in counts), ngram[1:])
    followers = [count for seen, count in counts.items() if seen[:-1] == ngram[:-1]]
    if not followers:
        return lower
    return (max(counts[ngram] - 0.75, 0) + 0.75 * len(followers) * lower) / sum(followers)


def test_probabilities_equal_the_formula_on_seen_and_unseen_words():
    train, test = sentences(60, 0, words=9), sentences(30, 1, words=SIZE)
    model = TrigramModel(tf.ragged.constant(train), SIZE)

    expected = [kneser_ney(collections.Counter(trigrams(train)), t) for t in trigrams(test)]

    np.testing.assert_allclose(model.probabilities(tf.ragged.constant(test)), expected)
    assert model.perplexity(tf.ragged.constant(test)) == pytest.approx(
        np.prod(expected) ** (-1 / len(expected))
    )
