"""Means over the global batch. Each replica computes a share, and the shares add up to it."""

from typing import Any

import tensorflow as tf

from tf_debleu.decoding.contracts import Decoder
from tf_debleu.decoding.unroll import forced_features


def sum_over_replicas(value: tf.Tensor) -> tf.Tensor:
    return tf.distribute.get_replica_context().all_reduce(tf.distribute.ReduceOp.SUM, value)


def mean_weights(mask: tf.Tensor) -> tf.Tensor:
    """`mask` over its count on all replicas. A mean of means would overweight small batches."""
    weights = tf.cast(mask, tf.float32)
    return tf.math.divide_no_nan(weights, sum_over_replicas(tf.reduce_sum(weights)))


def share_of_mean(values: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
    return tf.reduce_sum(values * mean_weights(tf.ones_like(values) if mask is None else mask))


def cross_entropy(
    decoder: Decoder, encoded: Any, target_ids: tf.Tensor, smoothing: float = 0.0
) -> tf.Tensor:
    """This replica's share of the mean cross-entropy per token of `target_ids`, with dropout."""
    features = forced_features(decoder, encoded, target_ids, training=True)
    weights = mean_weights(decoder.special.token_mask(target_ids))
    return decoder.head.cross_entropy(features, target_ids, weights, smoothing)
