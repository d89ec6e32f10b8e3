"""Style classifiers: one that the generator trains against, and one that only judges it.

Both give a logit for each value of each attribute.
"""

from typing import Any

import keras
import tensorflow as tf

from tf_debleu.layers.dropout import Dropout
from tf_debleu.layers.embedding import TokenEmbedding

_BIGRAM_BUCKETS = 262_139  # a prime


class ConvolutionalClassifier(keras.layers.Layer):
    """Kim's (2014) CNN, over ids `[B, T]` or soft tokens."""

    def __init__(
        self, vocabulary_size: int, values: int, width: int, filters: int, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.embedding = TokenEmbedding(vocabulary_size, width, name="classifier_embedding")
        self.convolutions = [
            keras.layers.Conv1D(filters, size, padding="same", activation="relu", name=f"by_{size}")
            for size in (3, 4, 5)
        ]
        self.dropout = Dropout(0.5)
        self.decision = keras.layers.Dense(values, dtype="float32", name="decision")
        self.built = True

    def call(self, tokens: Any, presence: tf.Tensor, training: bool = False) -> tf.Tensor:
        """`presence` `[B, T]` is the probability that the sentence has not yet ended."""
        x = self.embedding(tokens) * presence[..., None]
        # Add a spare row: oneDNN gives the convolution of an empty batch the wrong shape.
        x = tf.pad(x, [[0, 1], [0, 0], [0, 0]])
        features = tf.concat([layer(x) for layer in self.convolutions], axis=2)[:-1]
        pooled = tf.reduce_max(features * presence[..., None], axis=1)
        return self.decision(self.dropout(pooled, training=training))


class BagOfNgramsClassifier(keras.layers.Layer):
    """Logistic regression on words and hashed word pairs.

    It shares no weight and no design with the CNN, so text that merely fools the CNN fails here.
    """

    def __init__(self, vocabulary_size: int, values: int, pad_id: int, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        self.vocabulary_size, self._pad_id = vocabulary_size, pad_id
        self.words = self.add_weight((vocabulary_size, values), "zeros", name="words")
        self.pairs = self.add_weight((_BIGRAM_BUCKETS, values), "zeros", name="pairs")

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        ids = tf.cast(ids, tf.int64)
        previous = tf.pad(ids, [[0, 0], [1, 0]])[:, :-1]
        pair_ids = (previous * self.vocabulary_size + ids) % _BIGRAM_BUCKETS
        votes = tf.gather(self.words, ids) + tf.gather(self.pairs, pair_ids)  # [B, T, values]
        return tf.reduce_sum(
            tf.where(tf.not_equal(ids, self._pad_id)[..., None], votes, 0.0), axis=1
        )
