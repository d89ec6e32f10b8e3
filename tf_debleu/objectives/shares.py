"""A term is one replica's share of a value: the shares add up to its value on the global batch."""

from typing import Any

import tensorflow as tf

from tf_debleu.decoding.contracts import Decoder
from tf_debleu.decoding.unroll import forced_features


def sum_over_replicas(value: tf.Tensor) -> tf.Tensor:
    return tf.distribute.get_replica_context().all_reduce(tf.distribute.ReduceOp.SUM, value)


def mean_weights(mask: tf.Tensor) -> tf.Tensor:
    """Divides by the count on all replicas. A mean of means would overweight the small ones."""
    weights = tf.cast(mask, tf.float32)
    return tf.math.divide_no_nan(weights, sum_over_replicas(tf.reduce_sum(weights)))


def share_of_mean(values: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
    return tf.reduce_sum(values * mean_weights(tf.ones_like(values) if mask is None else mask))


def cross_entropy(
    decoder: Decoder, encoded: Any, target_ids: tf.Tensor, smoothing: float = 0.0
) -> tf.Tensor:
    """The share of the mean over the tokens of `target_ids` `[B, T]`, with dropout."""
    features = forced_features(decoder, encoded, target_ids, training=True)
    weights = mean_weights(decoder.special.token_mask(target_ids))
    return decoder.head.cross_entropy(features, target_ids, weights, smoothing)
