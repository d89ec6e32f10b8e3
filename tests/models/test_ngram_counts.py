import numpy as np
import pytest
import tensorflow as tf

from tf_debleu.tasks.fluent.ngram_counts import NgramCounts
from tf_debleu.tensors.special_ids import SpecialIds

SPECIAL = SpecialIds(pad=1, start=0, end=2, unknown=3)
WORDS = ["the", "soup", "tea", "was", "not", "good", "bad"]
LIKED, DISLIKED = [1.0, 0.0], [0.0, 1.0]
CORPUS = [
    *[("the soup was good", LIKED), ("the tea was good", LIKED)] * 200,
    *[("the soup was not bad", LIKED)] * 40,
    *[("the soup was bad", DISLIKED), ("the tea was bad", DISLIKED)] * 200,
    *[("the soup was not good", DISLIKED)] * 40,
]


def ids_of(lines):
    return tf.ragged.constant([[WORDS.index(word) + 4 for word in line.split()] for line in lines])


def counted(sizes, corpus):
    counts, (lines, traits) = NgramCounts(sizes, SPECIAL), zip(*corpus, strict=True)
    counts.count(ids_of(lines), tf.constant(traits))
    return counts


def penalty(counts, lines, traits):
    return counts.of_sentences(
        SPECIAL.as_sentences(ids_of(lines)), tf.constant([traits] * len(lines))
    )


def test_a_word_speaks_against_a_style_unless_its_context_turns_it():
    lines = ["the tea was good", "the soup was not bad", "the tea was bad", "the soup was not good"]
    counts = counted([2], CORPUS)

    liked, disliked = (penalty(counts, lines, traits).style.numpy() for traits in (LIKED, DISLIKED))

    assert [*liked[:2], *disliked[2:]] == [0, 0, 0, 0]
    assert max(*liked[2:], *disliked[:2]) < -2


def test_only_the_style_with_the_shorter_sentences_has_a_shortening():
    corpus = [("tea was good", LIKED)] * 30 + [("the soup was not not good", DISLIKED)] * 7
    found = counted([2], corpus).shortening(tf.constant([LIKED, DISLIKED]))
    # A sentence's start and end count as tokens.
    np.testing.assert_allclose(found, [1 - 5 / 8, 0])


def test_words_out_of_order_do_not_fit_their_context_and_padding_counts_for_nothing():
    lines, counts = ["the tea was good", "was the good tea", "tea"], counted([2], CORPUS)

    usual, jumbled, short = penalty(counts, lines, LIKED).context.numpy()

    assert usual == 0 and jumbled < -5
    assert short == pytest.approx(penalty(counts, lines[2:], LIKED).context[0])


def test_an_attribute_that_the_text_does_not_show_changes_nothing():
    both = [(line, traits + other) for line, traits in CORPUS for other in ([1, 0], [0, 1])]
    lines = ["the tea was bad", "the soup was not good", "good the tea"]

    found = penalty(counted([2, 2], both), lines, [*LIKED, 0.0, 1.0])

    np.testing.assert_allclose(found, penalty(counted([2], CORPUS * 2), lines, LIKED), rtol=1e-4)
