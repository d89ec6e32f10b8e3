"""The projection onto the vocabulary and its cross-entropy, as one operation."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

# Enough rows for efficient products, and few enough for their logits to stay in a CPU's cache.
_CHUNK_ROWS = 256


def tied_cross_entropy(
    features: tf.Tensor, table: tf.Tensor, ids: tf.Tensor, weights: tf.Tensor, smoothing: float
) -> tf.Tensor:
    """The sum of `weights` `[N]` times the cross-entropy of `features @ table.T` with `ids` `[N]`.

    Each chunk of rows gives its part of both gradients at once, so no logits are kept for the
    backward pass. Only the softmax reads them: the label's share of the loss and of the gradients
    is linear in the table, and is left to automatic differentiation. `weights` get no gradient.
    """
    weights = tf.stop_gradient(weights)
    full_features, full_table = tf.cast(features, tf.float32), tf.cast(table, tf.float32)
    labelled = tf.gather(full_table, ids)
    if smoothing:
        labelled = (1 - smoothing) * labelled + smoothing * tf.reduce_mean(full_table, axis=0)
    label_logits = tf.reduce_sum(full_features * labelled, axis=1)
    normalisers = _weighted_log_normalisers(full_features, full_table, weights, features.dtype)
    return normalisers - tf.reduce_sum(weights * label_logits)


def _weighted_log_normalisers(
    features: tf.Tensor, table: tf.Tensor, weights: tf.Tensor, dtype: tf.DType
) -> tf.Tensor:
    """`sum(weights * logsumexp(features @ table.T))`. The products are made in `dtype`."""
    count = tf.shape(features)[0]
    chunks = tf.maximum(1, -(-count // _CHUNK_ROWS))
    # Weights near 1 keep the half-precision products from underflowing.
    scale = tf.maximum(tf.reduce_max(tf.abs(weights)), 1e-30)

    def product(a: tf.Tensor, b: tf.Tensor, **transposes: bool) -> tf.Tensor:
        return tf.cast(tf.matmul(tf.cast(a, dtype), tf.cast(b, dtype), **transposes), tf.float32)

    @tf.custom_gradient
    def total(features: tf.Tensor, table: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
        # Without this, an eager tape would keep the logits of every chunk.
        features, table = tf.stop_gradient(features), tf.stop_gradient(table)

        def add_chunk(index: tf.Tensor, value: tf.Tensor, by_row: Any, by_table: tf.Tensor) -> Any:
            rows = slice(index * count // chunks, (index + 1) * count // chunks)
            chunk, shares = features[rows], weights[rows, None] / scale
            logits = product(chunk, table, transpose_b=True)
            largest = tf.reduce_max(logits, axis=1, keepdims=True)
            probs = tf.nn.softmax(logits)
            normalisers = largest - tf.math.log(tf.reduce_max(probs, axis=1, keepdims=True))
            return (
                index + 1,
                value + tf.reduce_sum(shares * normalisers),
                by_row.write(index, shares * product(probs, table)),
                by_table + product(shares * chunk, probs, transpose_a=True),
            )

        by_row = tf.TensorArray(
            tf.float32, chunks, infer_shape=False, element_shape=[None, table.shape[1]]
        )
        start = (0, 0.0, by_row, tf.zeros(table.shape[::-1]))
        _, value, by_row, by_table = tf.while_loop(
            lambda index, *_: index < chunks, add_chunk, start, parallel_iterations=1
        )
        gradients = by_row.concat(), tf.transpose(by_table)
        return scale * value, lambda upstream: [upstream * scale * g for g in gradients]

    return total(features, table)
