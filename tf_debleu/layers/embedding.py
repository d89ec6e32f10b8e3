"""Embedding tables that read hard and soft tokens alike."""

from typing import Any

import keras
import tensorflow as tf

from tf_debleu.layers.dense import on_rows
from tf_debleu.layers.head import TableHead
from tf_debleu.tensors.shortlist import Shortlist


def embed_tokens(table: tf.Tensor, tokens: tf.Tensor | Shortlist, scale: float = 1.0) -> tf.Tensor:
    """Ids `[...]`, probs `[..., V]` or a `Shortlist` to `[..., E]`, in the table's dtype."""
    if isinstance(tokens, Shortlist):
        shares = tf.cast(tokens.values, table.dtype) * scale
        return tf.reduce_sum(tf.gather(table, tokens.ids) * shares[..., None], axis=-2)
    if tf.as_dtype(tokens.dtype).is_integer:
        return tf.gather(table, tokens) * scale
    probs = tf.cast(tokens, table.dtype)
    return on_rows(lambda rows: rows @ table, probs, table.shape[1]) * scale


class TokenEmbedding(keras.layers.Layer):
    """The table of a built-in model. Its `head` turns features into logits with the same rows."""

    def __init__(self, vocabulary_size: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.vocabulary_size, self.width = vocabulary_size, width
        # Rows of unit length keep the first logits small; `call` scales them up for use as inputs.
        initializer = keras.initializers.RandomNormal(stddev=width**-0.5)
        self.table = self.add_weight((vocabulary_size, width), initializer, name="table")
        self.head = TableHead(self.table, self.compute_dtype)

    def call(self, tokens: tf.Tensor | Shortlist) -> tf.Tensor:
        return embed_tokens(tf.cast(self.table, self.compute_dtype), tokens, self.width**0.5)
