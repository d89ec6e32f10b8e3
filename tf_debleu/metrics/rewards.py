"""Sentence BLEU on ids, inside the graph."""

import tensorflow as tf

from tf_debleu.contracts import EOS_ID, token_mask

_MAX_ORDER = 4


def sentence_bleu(hypothesis_ids: tf.Tensor, reference_ids: tf.Tensor) -> tf.Tensor:
    """BLEU from 0 to 1 of each row `[B, T]`, up to its EOS.

    Orders above the first are smoothed by adding one (Lin and Och 2004), as in sacrebleu's `add-k`.
    """
    hypothesis_mask, reference_mask = (
        token_mask(ids) & tf.not_equal(ids, EOS_ID) for ids in (hypothesis_ids, reference_ids)
    )

    def equal_tokens(other_ids: tf.Tensor, other_mask: tf.Tensor) -> tf.Tensor:
        equal = tf.equal(hypothesis_ids[:, :, None], other_ids[:, None])
        return tf.cast(equal & hypothesis_mask[:, :, None] & other_mask[:, None], tf.float32)

    in_reference = reference_tokens = equal_tokens(reference_ids, reference_mask)
    in_hypothesis = own_tokens = equal_tokens(hypothesis_ids, hypothesis_mask)
    length, reference_length = (
        tf.reduce_sum(tf.cast(mask, tf.float32), 1) for mask in (hypothesis_mask, reference_mask)
    )
    precisions = []
    for shift in range(_MAX_ORDER):
        if shift:
            in_reference = in_reference[:, :-1, :-1] * reference_tokens[:, shift:, shift:]
            in_hypothesis = in_hypothesis[:, :-1, :-1] * own_tokens[:, shift:, shift:]
        allowed, own = tf.reduce_sum(in_reference, axis=2), tf.reduce_sum(in_hypothesis, axis=2)
        # Each of an n-gram's `own` occurrences takes an equal part of its clipped count.
        matches = tf.reduce_sum(tf.math.divide_no_nan(tf.minimum(allowed, own), own), axis=1)
        added = 1.0 if shift else 0.0
        precisions.append(
            tf.math.divide_no_nan(matches + added, tf.nn.relu(length - shift) + added)
        )
    brevity = tf.exp(tf.minimum(0.0, 1 - reference_length / tf.maximum(length, 1)))
    return brevity * tf.reduce_prod(precisions, axis=0) ** (1 / _MAX_ORDER)
