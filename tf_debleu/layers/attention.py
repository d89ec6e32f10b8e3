"""Attention for recurrent decoders. Keys are projected once per sentence, outside the loop."""

from typing import Any

import keras
import tensorflow as tf

from tf_debleu.layers.batch_product import batch_product
from tf_debleu.layers.dense import SequenceDense

MASKED = -3e4  # An attention score that the softmax turns to 0, and that fits in float16.


def masked_softmax(scores: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    return tf.nn.softmax(tf.where(mask, scores, tf.constant(MASKED, scores.dtype)))


def by_sentence(x: tf.Tensor, sentences: tf.Tensor) -> tf.Tensor:
    """`[B * K, D]` to `[B, K, D]`, so that a sentence's beams share its keys and values."""
    return tf.reshape(x, [sentences, tf.shape(x)[0] // tf.maximum(sentences, 1), x.shape[-1]])


class LuongAttention(keras.layers.Layer):
    """Multiplicative scores, `q . W k` (Luong et al. 2015), scaled so as not to saturate."""

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scale = units**-0.25
        self.keys = keras.layers.Dense(units, use_bias=False, name="attention_keys")

    def call(self, query: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
        return batch_product(query, keys, transpose_b=True) * self.scale


class BahdanauAttention(keras.layers.Layer):
    """Additive scores, `v . tanh(W q + U k)` (Bahdanau et al. 2015)."""

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.keys = keras.layers.Dense(units, use_bias=False, name="attention_keys")
        self.query = SequenceDense(units, name="query")
        self.direction = self.add_weight((units,), "glorot_uniform", name="direction")

    def call(self, query: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
        hidden = tf.tanh(keys[:, None] + self.query(query)[:, :, None])
        return tf.reduce_sum(hidden * tf.cast(self.direction, hidden.dtype), axis=3)


# Each maps queries `[B, K, D]` and projected keys `[B, S, D]` to scores `[B, K, S]`.
ATTENTIONS: dict[str, type[keras.layers.Layer]] = {
    "luong": LuongAttention,
    "bahdanau": BahdanauAttention,
}
