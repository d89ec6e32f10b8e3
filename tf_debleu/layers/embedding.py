"""An embedding table that reads hard and soft tokens alike."""

import functools
from typing import Any

import keras
import tensorflow as tf

from tf_debleu.layers.dense import on_rows


class TokenEmbedding(keras.layers.Layer):
    """Ids `[...]` or probs `[..., V]` to `[..., E]`. The same table turns features into logits."""

    def __init__(self, vocabulary_size: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.vocabulary_size, self.width = vocabulary_size, width
        # Rows of unit length keep the first logits small; `call` scales them up for use as inputs.
        initializer = keras.initializers.RandomNormal(stddev=width**-0.5)
        self.table = self.add_weight((vocabulary_size, width), initializer, name="table")

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        table = tf.cast(self.table, self.compute_dtype)
        if tf.as_dtype(tokens.dtype).is_integer:
            return tf.gather(table, tokens) * self.width**0.5
        return on_rows(lambda probs: probs @ table, tokens, self.width) * self.width**0.5

    def logits(self, features: tf.Tensor) -> tf.Tensor:
        """`[..., E]` to float32 `[..., V]`."""
        table = tf.cast(self.table, self.compute_dtype)
        project = functools.partial(tf.matmul, b=table, transpose_b=True)
        return tf.cast(on_rows(project, features, self.vocabulary_size), tf.float32)
