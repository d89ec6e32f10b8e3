"""An embedding table that reads hard and soft tokens alike."""

import functools
from typing import Any

import keras
import tensorflow as tf

from tf_debleu.contracts import Shortlist, under_xla
from tf_debleu.layers.dense import on_rows
from tf_debleu.layers.tied_cross_entropy import tied_cross_entropy
from tf_debleu.layers.top_k import top_k


class TokenEmbedding(keras.layers.Layer):
    """Ids `[...]`, probs `[..., V]` or a `Shortlist` to `[..., E]`.

    The same table turns features into logits.
    """

    def __init__(self, vocabulary_size: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.vocabulary_size, self.width = vocabulary_size, width
        # Rows of unit length keep the first logits small; `call` scales them up for use as inputs.
        initializer = keras.initializers.RandomNormal(stddev=width**-0.5)
        self.table = self.add_weight((vocabulary_size, width), initializer, name="table")

    def call(self, tokens: tf.Tensor | Shortlist) -> tf.Tensor:
        table = tf.cast(self.table, self.compute_dtype)
        if isinstance(tokens, Shortlist):
            rows = tf.gather(table, tokens.ids)
            return tf.reduce_sum(rows * (tokens.values * self.width**0.5)[..., None], axis=-2)
        if tf.as_dtype(tokens.dtype).is_integer:
            return tf.gather(table, tokens) * self.width**0.5
        return on_rows(lambda probs: probs @ table, tokens, self.width) * self.width**0.5

    def logits(self, features: tf.Tensor) -> tf.Tensor:
        """`[..., E]` to float32 `[..., V]`."""
        table = tf.cast(self.table, self.compute_dtype)
        project = functools.partial(tf.matmul, b=table, transpose_b=True)
        return tf.cast(on_rows(project, features, self.vocabulary_size), tf.float32)

    def shortlist(self, features: tf.Tensor, size: int, listed_ids: tf.Tensor) -> Shortlist:
        """The logits of the `size` likeliest tokens for `[B, E]`, `listed_ids` `[B]` among them.

        The backward pass touches only those rows of the table.
        """
        ids = top_k(tf.stop_gradient(self.logits(features)), size)[1]
        is_listed = tf.reduce_any(tf.equal(ids, listed_ids[:, None]), axis=1)
        ids = tf.concat([ids[:, :-1], tf.where(is_listed, ids[:, -1], listed_ids)[:, None]], axis=1)
        return self.logits_of(features, ids)

    def logits_of(self, features: tf.Tensor, ids: tf.Tensor) -> Shortlist:
        """Only those logits of `[B, E]` that `ids` `[B, k]` name."""
        rows = tf.gather(tf.cast(self.table, self.compute_dtype), ids)
        return Shortlist(ids, tf.cast(tf.reduce_sum(rows * features[:, None], axis=2), tf.float32))

    def cross_entropy(
        self, features: tf.Tensor, ids: tf.Tensor, weights: tf.Tensor, smoothing: float = 0.0
    ) -> tf.Tensor:
        """The sum of `weights` `[...]` times the cross-entropy of `logits(features)` with `ids`."""
        if under_xla():  # It needs fixed shapes, and fuses by itself.
            log_probs = tf.nn.log_softmax(self.logits(features))
            floor = smoothing / self.vocabulary_size
            labels = tf.one_hot(ids, self.vocabulary_size, 1 - smoothing + floor, floor)
            return -tf.reduce_sum(tf.stop_gradient(weights) * tf.reduce_sum(labels * log_probs, -1))
        counted = tf.where(tf.not_equal(tf.reshape(weights, [-1]), 0))[:, 0]
        ids, weights = (tf.gather(tf.reshape(x, [-1]), counted) for x in (ids, weights))
        features = tf.gather(tf.reshape(features, [-1, self.width]), counted)
        return tied_cross_entropy(features, self.table, ids, weights, smoothing)
