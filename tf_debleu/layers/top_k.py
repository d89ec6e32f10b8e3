"""The largest entries of wide rows."""

import tensorflow as tf

_BLOCK = 32


def top_k(rows: tf.Tensor, k: int | tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """`tf.math.top_k` of `[B, V]`, for any `k`: it returns at most V columns.

    `tf.math.top_k` is fifteen times slower than a maximum. The `k` largest entries lie in the `k`
    blocks with the largest maxima, so it is run on those blocks alone.
    """
    size = rows.shape[1]
    blocks = -(-size // _BLOCK)
    if size % _BLOCK:
        rows = tf.pad(rows, [[0, 0], [0, -size % _BLOCK]], constant_values=rows.dtype.min)
    rows = tf.reshape(rows, [-1, blocks, _BLOCK])
    kept = tf.minimum(k, blocks)
    chosen = tf.math.top_k(tf.reduce_max(rows, axis=2), kept).indices  # [B, kept]
    candidates = tf.reshape(tf.gather(rows, chosen, batch_dims=1), [-1, kept * _BLOCK])
    values, places = tf.math.top_k(candidates, tf.minimum(k, size))
    return values, tf.gather(chosen, places // _BLOCK, batch_dims=1) * _BLOCK + places % _BLOCK
