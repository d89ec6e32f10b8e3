"""Multi-head attention over a key/value cache that gradients pass through."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tf_debleu.layers.attention import masked_softmax
from tf_debleu.layers.batch_product import batch_product
from tf_debleu.layers.dense import SequenceDense
from tf_debleu.tensors.graphs import under_xla


class Cache(NamedTuple):
    keys: tf.Tensor  # [B, heads, positions, width]
    values: tf.Tensor

    @classmethod
    def empty(
        cls, rows: tf.Tensor, heads: int, steps: tf.Tensor, width: int, dtype: str
    ) -> "Cache":
        """It grows with each step, except under XLA, where it has room for all from the start."""
        # A loop may change only those sizes that its graph does not know.
        positions = steps if under_xla() else tf.compat.v1.placeholder_with_default(0, [])
        zeros = tf.zeros([rows, heads, positions, width], dtype)
        return cls(zeros, zeros)

    def size_once_written(self) -> tf.Tensor:
        return tf.shape(self.keys)[2] + (0 if under_xla() else 1)

    def written(self, t: tf.Tensor, entry: "Cache") -> "Cache":
        """Fills the next position, `t`.

        keras-nlp's own cache is written with `slice_update`, an XLA op, which a soft decode could
        not differentiate and stock TensorFlow Serving could not run.
        """
        if not under_xla():
            return Cache(*(tf.concat(pair, axis=2) for pair in zip(self, entry, strict=True)))
        slot = tf.one_hot(t, tf.shape(self.keys)[2], dtype=self.keys.dtype)[:, None]
        return Cache(self.keys + slot * entry.keys, self.values + slot * entry.values)


class CachedAttention(keras.layers.Layer):
    def __init__(self, width: int, heads: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.heads, self.head_width = heads, width // heads
        self.query, self.key, self.value, self.merge = (
            SequenceDense(width, use_bias=False, name=f"{self.name}_{role}")
            for role in ("query", "key", "value", "merge")
        )

    def cache(self, inputs: tf.Tensor) -> Cache:
        """The keys and values of `[B, positions, D]`."""
        return Cache(self._split_heads(self.key(inputs)), self._split_heads(self.value(inputs)))

    def call(
        self, inputs: tf.Tensor, cache: Cache, visible: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns outputs `[B, T, D]` and weights `[B, heads, T, positions]`."""
        queries = self._split_heads(self.query(inputs)) * self.head_width**-0.5
        weights = masked_softmax(batch_product(queries, cache.keys, transpose_b=True), visible)
        contexts = tf.transpose(batch_product(weights, cache.values), [0, 2, 1, 3])
        contexts = tf.ensure_shape(tf.reshape(contexts, tf.shape(inputs)), inputs.shape)
        return self.merge(contexts), weights

    def _split_heads(self, x: tf.Tensor) -> tf.Tensor:
        shape = [tf.shape(x)[0], tf.shape(x)[1], self.heads, self.head_width]
        return tf.transpose(tf.reshape(x, shape), [0, 2, 1, 3])
