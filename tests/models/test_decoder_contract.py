"""What every decoder must satisfy."""

import numpy as np
import pytest
import tensorflow as tf

from tests import tiny, tiny_pretrained
from tf_debleu.decoding import feeds
from tf_debleu.decoding.beam import beam_search
from tf_debleu.decoding.unroll import teacher_force, unroll

pytestmark = pytest.mark.parametrize(
    "name", [*tiny.MODELS, "style", *tiny_pretrained.NAMES, "grown"]
)


def parts(name):
    """A decoder, its encoder, and sources and targets in its own special ids."""
    decoder, encode = tiny.decoder_and_encode(name)
    source_ids = tiny.sentences([5, 3, 4], special=decoder.special)
    return decoder, encode, source_ids, tiny.sentences([4, 4, 4], seed=1, special=decoder.special)


def test_steps_equal_forward(name):
    decoder, encode, source_ids, target_ids = parts(name)
    encoded = encode(source_ids)
    expected = teacher_force(decoder, encoded, target_ids)

    memory, state = decoder.start(encoded, 4)
    step = decoder.stepper(training=False)

    for t, previous_ids in enumerate(
        [tf.fill([3], decoder.special.start), *tf.unstack(target_ids, axis=1)[:-1]]
    ):
        inputs = decoder.embed(previous_ids)
        features, state, attention = step(inputs, tf.constant(t), memory, state)
        np.testing.assert_allclose(decoder.head.logits(features), expected[:, t], atol=1e-4)
        np.testing.assert_allclose(tf.reduce_sum(attention, 1), 1, atol=1e-5)
        assert not attention.numpy()[:, -5:][source_ids.numpy() == decoder.special.pad].any()


def test_one_hot_embeds_like_ids(name):
    decoder, _, _, target_ids = parts(name)
    one_hot = tf.one_hot(target_ids, decoder.head.vocabulary_size)
    np.testing.assert_allclose(decoder.embed(one_hot), decoder.embed(target_ids), atol=1e-6)


def test_gold_steps_are_teacher_forcing(name):
    decoder, encode, source_ids, target_ids = parts(name)
    encoded, all_but_last = encode(source_ids), tf.sequence_mask([3, 3, 3], 4)
    feed = feeds.with_gold(feeds.softmax(), target_ids, all_but_last)

    probs = unroll(decoder, encoded, feed, 4).tokens

    np.testing.assert_array_equal(
        probs[:, :3], tf.one_hot(target_ids[:, :3], decoder.head.vocabulary_size)
    )
    forced = tf.nn.softmax(teacher_force(decoder, encoded, target_ids))
    np.testing.assert_allclose(probs[:, 3], forced[:, 3], atol=1e-5)


def test_a_beam_of_one_is_greedy(name):
    decoder, encode, source_ids, _ = parts(name)
    encoded = encode(source_ids)
    greedy_ids = unroll(decoder, encoded, feeds.greedy(), 5).tokens

    beam_ids = beam_search(decoder, encoded, tf.fill([3], 6), 1, length_penalty=1.0).ids[:, 0]

    expected = decoder.special.cut_at_end(greedy_ids)
    np.testing.assert_array_equal(beam_ids[:, : expected.shape[1]], expected)


def test_a_sentence_decodes_alike_alone_and_in_a_padded_batch(name):
    decoder, encode, source_ids, _ = parts(name)
    together = beam_search(decoder, encode(source_ids), tf.constant([7, 5, 6]), 3, 1.0)
    alone = beam_search(decoder, encode(source_ids[1:2, :3]), tf.constant([5]), 3, 1.0)
    np.testing.assert_array_equal(together.ids[1, :, :5], alone.ids[0])
    np.testing.assert_allclose(together.scores[1], alone.scores[0], atol=1e-4)


def test_beam_scores_equal_rescoring(name):
    decoder, encode, source_ids, _ = parts(name)
    ids, scores = beam_search(decoder, encode(source_ids), tf.fill([3], 5), 3)
    for beam in range(3):
        logits = teacher_force(decoder, encode(source_ids), ids[:, beam])
        costs = tf.nn.sparse_softmax_cross_entropy_with_logits(ids[:, beam], logits)
        totals = tf.reduce_sum(tf.where(decoder.special.token_mask(ids[:, beam]), costs, 0), 1)
        np.testing.assert_allclose(scores[:, beam], -totals, atol=1e-4)


def test_a_late_loss_reaches_an_early_soft_token(name):
    decoder, encode, source_ids, target_ids = parts(name)

    def late_probability(nudge):
        def feed(t, logits):
            return tf.nn.softmax(logits + tf.cast(tf.equal(t, 0), tf.float32) * nudge)

        # The gold step between leaves only the state, or the cache, to carry the gradient.
        feed = feeds.with_gold(feed, target_ids, tf.constant([[False, True, False]] * 3))
        return tf.reduce_sum(
            tf.math.log(unroll(decoder, encode(source_ids), feed, 3).tokens[:, 2, 5])
        )

    nudge = tf.zeros([decoder.head.vocabulary_size])
    with tf.GradientTape() as tape:
        tape.watch(nudge)
        value = late_probability(nudge)
    gradient = tape.gradient(value, nudge)
    steepest = tf.argmax(tf.abs(gradient))
    step = 0.05 * tf.one_hot(steepest, decoder.head.vocabulary_size)
    expected = (late_probability(step) - late_probability(-step)) / 0.1
    assert abs(expected) > 1e-4
    np.testing.assert_allclose(gradient[steepest], expected, rtol=0.05, atol=3e-5)
