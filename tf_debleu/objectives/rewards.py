"""Sentence BLEU on ids, inside the graph."""

import tensorflow as tf

from tf_debleu.text.tokenizer import Tokenizer

_MAX_ORDER = 4


def sentence_bleu(
    hypothesis_ids: tf.Tensor, reference_ids: tf.Tensor, tokenizer: Tokenizer
) -> tf.Tensor:
    """BLEU from 0 to 1 of each row `[B, T]`, up to its end, against references `[B, R, J]`.

    Orders above the first are smoothed by adding one (Lin and Och 2004), as in sacrebleu's `add-k`.
    A reference without an end token is padding.
    """
    special = tokenizer.special
    hypothesis_mask, reference_mask = (
        special.token_mask(ids) & tf.not_equal(ids, special.end)
        for ids in (hypothesis_ids, reference_ids)
    )
    is_reference = tf.reduce_any(tf.equal(reference_ids, special.end), axis=2)  # [B, R]
    reference_mask &= is_reference[..., None]

    def equal_tokens(other_ids: tf.Tensor, other_mask: tf.Tensor) -> tf.Tensor:
        equal = tf.equal(hypothesis_ids[:, None, :, None], other_ids[:, :, None])  # [B, R, T, J]
        real = hypothesis_mask[:, None, :, None] & other_mask[:, :, None]
        return tf.cast(equal & real, tf.float32)

    in_reference = reference_tokens = equal_tokens(reference_ids, reference_mask)
    in_hypothesis = own_tokens = equal_tokens(hypothesis_ids[:, None], hypothesis_mask[:, None])
    length, reference_lengths = (
        tf.reduce_sum(tf.cast(mask, tf.float32), -1) for mask in (hypothesis_mask, reference_mask)
    )
    # Take the reference nearest in length. The 0.25 gives a tie to the shorter, as sacrebleu does.
    gaps = tf.where(
        is_reference, tf.abs(reference_lengths - length[:, None] + 0.25), tf.float32.max
    )
    nearest = gaps <= tf.reduce_min(gaps, axis=1, keepdims=True)
    reference_length = tf.reduce_max(tf.where(nearest, reference_lengths, 0.0), axis=1)
    precisions = []
    for shift in range(_MAX_ORDER):
        if shift:
            in_reference = in_reference[..., :-1, :-1] * reference_tokens[..., shift:, shift:]
            in_hypothesis = in_hypothesis[..., :-1, :-1] * own_tokens[..., shift:, shift:]
        allowed, own = (
            tf.reduce_max(tf.reduce_sum(x, axis=3), axis=1) for x in (in_reference, in_hypothesis)
        )
        # Each of an n-gram's `own` occurrences takes an equal part of its clipped count.
        matches = tf.reduce_sum(tf.math.divide_no_nan(tf.minimum(allowed, own), own), axis=1)
        added = 1.0 if shift else 0.0
        precisions.append(
            tf.math.divide_no_nan(matches + added, tf.nn.relu(length - shift) + added)
        )
    brevity = tf.exp(tf.minimum(0.0, 1 - reference_length / tf.maximum(length, 1)))
    return brevity * tf.reduce_prod(precisions, axis=0) ** (1 / _MAX_ORDER)
