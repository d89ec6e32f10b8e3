"""The projection onto the vocabulary and a few of its log-probabilities, at two temperatures."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tf_debleu.layers.batch_product import batch_product
from tf_debleu.tensors.graphs import under_xla

# Enough rows for efficient products, and few enough for their logits to stay in a CPU's cache.
_CHUNK_ROWS = 256
# The most logits that are kept for the backward pass, which computes the rest again.
_KEPT_LOGITS = 2**26


class LogProbs(NamedTuple):
    plain: tf.Tensor  # [B, T, K]
    sharpened: tf.Tensor  # [B, T, K], of `softmax(logits / temperature)`
    mean: tf.Tensor  # [B, T], of the plain ones over the vocabulary, for label smoothing


def tied_log_probs(
    features: tf.Tensor, table: tf.Tensor, ids: tf.Tensor, step_mask: tf.Tensor, temperature: float
) -> LogProbs:
    """Each step's log-probabilities of `ids` `[B, K]`, for the logits `features @ table.T`.

    Only the two log-normalisers need the whole vocabulary. Products are made in the dtype of
    `features` `[B, T, E]`. Steps outside `step_mask` `[B, T]` get finite values with no meaning.
    """
    dtype, features, table = features.dtype, _float32(features), _float32(table)
    if under_xla():  # XLA needs fixed shapes, and fuses these ops by itself.
        logits = _product(features, table, dtype, transpose_b=True)
        normalisers = tf.stack([tf.reduce_logsumexp(logits / t, 2) for t in (1, temperature)], 2)
    else:
        places = tf.where(step_mask)
        normalisers = _log_normalisers(tf.gather_nd(features, places), table, temperature, dtype)
        shape = [*tf.unstack(tf.shape(step_mask, tf.int64), 2), 2]
        normalisers = tf.scatter_nd(places, normalisers, shape)
    plain, sharpened = tf.unstack(normalisers, 2, axis=2)
    # Also in `dtype`, so that these logits are rounded as those inside the normalisers are.
    operands = tf.cast(features, dtype), tf.cast(tf.gather(table, ids), dtype)
    chosen = _float32(batch_product(*operands, transpose_b=True))  # [B, T, K]
    mean = tf.reduce_sum(features * tf.reduce_mean(table, axis=0), axis=2)
    return LogProbs(
        chosen - plain[..., None], chosen / temperature - sharpened[..., None], mean - plain
    )


def _log_normalisers(
    features: tf.Tensor, table: tf.Tensor, temperature: float, dtype: tf.DType
) -> tf.Tensor:
    """`[N, 2]`: the logsumexp of each row's logits, and of those over `temperature`.

    The gradient for the logits is a weighted sum of the two softmaxes. So the backward pass needs
    two matrix products, as cross-entropy's does.
    """
    count, (size, width) = tf.shape(features)[0], table.shape
    chunks = tf.maximum(1, -(-count // _CHUNK_ROWS))
    kept_chunks = _KEPT_LOGITS // (_CHUNK_ROWS * size)

    def rows(index: tf.Tensor) -> slice:
        return slice(index * count // chunks, (index + 1) * count // chunks)

    def by_chunk(columns: int, dtype: tf.DType = tf.float32) -> tf.TensorArray:
        options = {"clear_after_read": False, "infer_shape": False}
        return tf.TensorArray(dtype, chunks, element_shape=[None, columns], **options)

    def over_chunks(body: Callable[..., Any], *start: Any) -> Any:
        loop = tf.while_loop(lambda i, *_: i < chunks, body, (0, *start), parallel_iterations=1)
        return loop[1:]

    @tf.custom_gradient
    def normalisers(features: tf.Tensor, table: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
        # Without this, an eager tape would keep every chunk's intermediate values.
        features, table = (tf.cast(tf.stop_gradient(x), dtype) for x in (features, table))

        def logits_of(index: tf.Tensor) -> tf.Tensor:
            return tf.matmul(features[rows(index)], table, transpose_b=True)

        def forward(index: tf.Tensor, values: Any, totals: Any, kept: Any) -> Any:
            logits = logits_of(index)
            kept = kept.write(
                index, tf.cond(index < kept_chunks, lambda: logits, lambda: logits[:0])
            )
            logits = _float32(logits)
            plain, sharp = _softmaxes(logits, temperature)
            total = tf.reduce_sum(sharp, axis=1, keepdims=True)
            # The largest logit and its probability give a log-normaliser, with no second exp.
            top, top_plain, top_sharp = (tf.reduce_max(x, 1, True) for x in (logits, plain, sharp))
            pair = [
                top - tf.math.log(top_plain),
                top / temperature - tf.math.log(top_sharp / total),
            ]
            return (
                index + 1,
                values.write(index, tf.concat(pair, 1)),
                totals.write(index, total),
                kept,
            )

        values, totals, kept = over_chunks(forward, by_chunk(2), by_chunk(1), by_chunk(size, dtype))

        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            # Weights near 1 keep the half-precision products from underflowing.
            scale = tf.maximum(tf.reduce_max(tf.abs(upstream)), 1e-30)
            weights = upstream / scale / [1.0, temperature]

            def backward(index: tf.Tensor, by_row: Any, by_table: tf.Tensor) -> Any:
                logits = tf.cond(
                    index < kept_chunks, lambda: kept.read(index), lambda: logits_of(index)
                )
                plain, sharp = _softmaxes(_float32(logits), temperature)
                of_plain, of_sharp = tf.split(weights[rows(index)], 2, axis=1)
                mix = tf.cast(plain * of_plain + sharp * (of_sharp / totals.read(index)), dtype)
                by_table += _product(features[rows(index)], mix, dtype, transpose_a=True)
                return index + 1, by_row.write(index, _product(mix, table, dtype)), by_table

            by_row, by_table = over_chunks(backward, by_chunk(width), tf.zeros([width, size]))
            return scale * by_row.concat(), scale * tf.transpose(by_table)

        return values.concat(), gradient

    return normalisers(features, table)


def _softmaxes(logits: tf.Tensor, temperature: float) -> tuple[tf.Tensor, tf.Tensor]:
    """The softmax, and a multiple of the softmax at `temperature`. At 0.5 that is its square."""
    plain = tf.nn.softmax(logits)
    return plain, tf.square(plain) if temperature == 0.5 else tf.nn.softmax(logits / temperature)


def _product(a: tf.Tensor, b: tf.Tensor, dtype: tf.DType, **transposes: bool) -> tf.Tensor:
    return _float32(tf.matmul(tf.cast(a, dtype), tf.cast(b, dtype), **transposes))


def _float32(values: Any) -> tf.Tensor:
    return tf.cast(values, tf.float32)
