import numpy as np
import pytest
import tensorflow as tf

from tf_debleu.tasks.style_vae.noise import StyleNoise
from tf_debleu.text.vocabulary import EOS_ID, UNK_ID

NEUTRAL, BAD, GOOD, GREAT = range(4, 8)
COUNTS = np.array([[0, 0, 0, 900, 5000, 4000, 0, 0], [0, 0, 0, 900, 5000, 0, 3000, 1000]])
SENTENCE = [NEUTRAL, UNK_ID, BAD, EOS_ID, 0]


def disguise(strength, rows=4000):
    ids, labels = tf.constant([SENTENCE] * rows), tf.zeros([rows], tf.int32)
    return StyleNoise(COUNTS, strength)(
        ids, labels, labels + 1, tf.constant([1, 2], tf.int64)
    ).numpy()


def test_only_style_words_are_spoiled_and_only_with_the_other_styles():
    noisy = disguise(0.6)
    count = np.bincount(noisy.ravel())
    assert count[[NEUTRAL, UNK_ID, EOS_ID]].tolist() == [4000] * 3
    assert count[BAD] / 4000 == pytest.approx(0.4, abs=0.03)
    assert count[GOOD] / count[GREAT] == pytest.approx(3, rel=0.15)
    assert all(row[row > 0][-1] == EOS_ID and row[: np.count_nonzero(row)].all() for row in noisy)


def test_no_strength_changes_nothing():
    assert disguise(0.0, rows=50).tolist() == [SENTENCE[:-1]] * 50


def test_a_sentence_whose_attribute_stays_is_left_alone():
    ids, labels = tf.constant([SENTENCE] * 50), tf.zeros([50], tf.int32)
    noisy = StyleNoise(COUNTS, 0.9)(ids, labels, labels, tf.constant([1, 2], tf.int64))
    assert noisy.numpy().tolist() == [SENTENCE[:-1]] * 50
