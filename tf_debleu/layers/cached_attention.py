"""Multi-head attention over a key/value cache that gradients pass through."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tf_debleu.layers.attention import masked_softmax


class Cache(NamedTuple):
    keys: tf.Tensor  # [B, heads, positions, width]
    values: tf.Tensor

    def written(self, t: tf.Tensor, entry: "Cache") -> "Cache":
        """Fills the empty position `t`.

        keras-nlp's own cache is written with `slice_update`, an XLA op, which a soft decode could
        not differentiate and stock TensorFlow Serving could not run. A one-hot sum does both.
        """
        slot = tf.one_hot(t, tf.shape(self.keys)[2], dtype=self.keys.dtype)[:, None]
        return Cache(self.keys + slot * entry.keys, self.values + slot * entry.values)


class CachedAttention(keras.layers.Layer):
    def __init__(self, width: int, heads: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.heads, self.head_width = heads, width // heads

        def split_heads(role: str) -> keras.layers.Layer:
            return keras.layers.EinsumDense(
                "btd,dhw->bthw", (None, heads, self.head_width), name=f"{self.name}_{role}"
            )

        self.query, self.key, self.value = map(split_heads, ("query", "key", "value"))
        self.merge = keras.layers.EinsumDense("bthw,hwd->btd", (None, width), name="merge")

    def cache(self, inputs: tf.Tensor) -> Cache:
        """The keys and values of `[B, positions, D]`."""
        return Cache(
            *(tf.transpose(layer(inputs), [0, 2, 1, 3]) for layer in (self.key, self.value))
        )

    def call(
        self, inputs: tf.Tensor, cache: Cache, visible: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns outputs `[B, T, D]` and weights `[B, heads, T, positions]`."""
        queries = tf.transpose(self.query(inputs), [0, 2, 1, 3]) * self.head_width**-0.5
        weights = masked_softmax(tf.matmul(queries, cache.keys, transpose_b=True), visible)
        return self.merge(tf.transpose(tf.matmul(weights, cache.values), [0, 2, 1, 3])), weights
