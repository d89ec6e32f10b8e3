"""A term is one replica's share of a value: the shares add up to its value on the global batch."""

import tensorflow as tf

from tf_debleu.contracts import token_mask


def sum_over_replicas(value: tf.Tensor) -> tf.Tensor:
    return tf.distribute.get_replica_context().all_reduce(tf.distribute.ReduceOp.SUM, value)


def share_of_mean(values: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
    """Divides by the count on all replicas. A mean of means would overweight the small ones."""
    weights = tf.ones_like(values) if mask is None else tf.cast(mask, values.dtype)
    count = sum_over_replicas(tf.reduce_sum(weights))
    return tf.math.divide_no_nan(tf.reduce_sum(values * weights), count)


def cross_entropy(logits: tf.Tensor, target_ids: tf.Tensor, smoothing: float = 0.0) -> tf.Tensor:
    """The share of the mean over the tokens of `target_ids` `[B, T]`."""
    if smoothing:
        floor = smoothing / logits.shape[-1]
        labels = tf.one_hot(target_ids, logits.shape[-1], 1 - smoothing + floor, floor)
        losses = tf.nn.softmax_cross_entropy_with_logits(labels, logits)
    else:
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(target_ids, logits)
    return share_of_mean(losses, token_mask(target_ids))
