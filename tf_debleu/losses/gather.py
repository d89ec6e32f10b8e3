"""The only code that touches `[B, T, V]`: it reads each step's score for a few ids.

Both gradients are written out. The automatic one of a batched gather transposes `[B, T, V]`
twice, and that of a log-softmax makes three more tensors of that size.
"""

from collections.abc import Callable

import tensorflow as tf

from tf_debleu.tensors import under_xla

_Gradient = Callable[[tf.Tensor], tf.Tensor]
_Scatter = Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]


def probs_at(probs: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
    """Returns float32 `probs[b, t, ids[b, k]]`, `[B, T, K]`, without a pass over `probs`."""
    scatter = _choose_scatter()

    @tf.custom_gradient
    def gather(probs: tf.Tensor) -> tuple[tf.Tensor, _Gradient]:
        shape, dtype = tf.shape(probs, tf.int64), probs.dtype

        def gradient(upstream: tf.Tensor) -> tf.Tensor:
            return tf.cast(_add_at(tf.zeros(shape), ids, upstream, scatter), dtype)

        return tf.cast(tf.gather(probs, ids, axis=2, batch_dims=1), tf.float32), gradient

    return gather(probs)


def log_softmax_at(logits: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
    """Returns float32 `log_softmax(logits)[b, t, ids[b, k]]`, `[B, T, K]`.

    One `[B, T, V]` buffer holds the exponentials, and then becomes the gradient.
    """
    scatter = _choose_scatter()

    @tf.custom_gradient
    def gather(logits: tf.Tensor) -> tuple[tf.Tensor, _Gradient]:
        largest = tf.reduce_max(logits, -1, keepdims=True)
        exponentials = tf.exp(logits - largest)
        normaliser = tf.reduce_sum(exponentials, -1, keepdims=True)  # [B, T, 1]

        def gradient(upstream: tf.Tensor) -> tf.Tensor:
            through_normaliser = -tf.reduce_sum(upstream, -1, keepdims=True) / normaliser
            return _add_at(exponentials * through_normaliser, ids, upstream, scatter)

        chosen = tf.gather(logits, ids, axis=2, batch_dims=1)
        return chosen - largest - tf.math.log(normaliser), gradient

    return gather(tf.cast(logits, tf.float32))


def _choose_scatter() -> _Scatter:
    """Call this in the forward pass: the gradient of an XLA function may be traced outside it."""
    if under_xla():
        return tf.tensor_scatter_nd_add
    # Outside XLA that op copies its input. This one does not, but has no XLA kernel.
    return lambda flat, places, updates: tf.raw_ops.ScatterNdNonAliasingAdd(
        input=flat, indices=places, updates=updates
    )


def _add_at(dense: tf.Tensor, ids: tf.Tensor, updates: tf.Tensor, scatter: _Scatter) -> tf.Tensor:
    """Adds `updates[b, t, k]` to `dense[b, t, ids[b, k]]`."""
    shape = tf.shape(dense, tf.int64)
    row_starts = tf.reshape(tf.range(shape[0] * shape[1]) * shape[2], [shape[0], shape[1], 1])
    places = row_starts + tf.cast(ids, tf.int64)[:, None]  # [B, T, K]
    flat = scatter(tf.reshape(dense, [-1]), tf.reshape(places, [-1, 1]), tf.reshape(updates, [-1]))
    return tf.ensure_shape(tf.reshape(flat, shape), dense.shape)
