import numpy as np
import pytest
import tensorflow as tf

from tests.tiny import TableDecoder
from tf_debleu.config.soft_decode import SoftDecodeConfig
from tf_debleu.decoding import feeds
from tf_debleu.objectives.soft_decode import soft_decode

SEED = tf.constant([1, 2], tf.int64)
PROBS = [0.6, 0.3, 0.1]
LOGITS = tf.math.log([PROBS] * 8000)


@pytest.mark.parametrize(("unmasked", "masked"), [(2, 2), (4, 2), (8, 2), (1, 0)])
def test_a_teacher_mask_is_its_pattern_at_every_shift(unmasked, masked):
    period = unmasked + masked
    pattern = np.array(([True] * masked + [False] * unmasked) * 3)
    decoder, target_ids = TableDecoder(3 * period, 5), tf.fill([200, 3 * period], 4)
    mask, config = {"unmasked": unmasked, "masked": masked}, SoftDecodeConfig()

    probs = soft_decode(decoder, tf.ones([200, 1]), target_ids, mask, config, SEED, training=False)

    use_gold = probs.numpy()[..., 4] == 1
    assert set(map(tuple, use_gold)) == {tuple(np.roll(pattern, s)) for s in range(period)}


def test_samples_follow_the_softmax_and_differ_between_steps():
    first, second = (feeds.sample(SEED)(tf.constant(t), LOGITS).numpy() for t in range(2))
    np.testing.assert_allclose(np.bincount(first) / 8000, PROBS, atol=0.02)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.05


def test_the_peak_of_a_gumbel_softmax_follows_the_softmax():
    probs = feeds.gumbel_softmax(SEED, 0.5)(tf.constant(0), LOGITS).numpy()
    np.testing.assert_allclose(probs.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(np.bincount(probs.argmax(axis=1)) / 8000, PROBS, atol=0.02)


def test_half_the_temperature_squares_the_probabilities():
    squares = np.square(PROBS)
    np.testing.assert_allclose(feeds.softmax(0.5)(0, LOGITS)[0], squares / squares.sum(), atol=1e-6)
