"""From a decoder's features to its vocabulary."""

import functools
from typing import Any

import tensorflow as tf

from tf_debleu.layers.dense import on_rows
from tf_debleu.layers.tied_cross_entropy import tied_cross_entropy
from tf_debleu.layers.tied_log_probs import LogProbs, tied_log_probs
from tf_debleu.layers.top_k import top_k
from tf_debleu.tensors.graphs import under_xla
from tf_debleu.tensors.shortlist import Shortlist


class TableHead:
    """A `contracts.Head` whose logits are products, in `dtype`, with the rows of `table` `[V, E]`.

    The table may be the embeddings, or a weight of its own.
    """

    def __init__(self, table: Any, dtype: str) -> None:
        self._table, self._dtype = table, dtype
        self.vocabulary_size, self._width = table.shape

    def logits(self, features: tf.Tensor) -> tf.Tensor:
        table = tf.cast(self._table, self._dtype)
        project = functools.partial(tf.matmul, b=table, transpose_b=True)
        return tf.cast(on_rows(project, features, self.vocabulary_size), tf.float32)

    def shortlist(self, features: tf.Tensor, size: int, listed_ids: tf.Tensor) -> Shortlist:
        size = min(size, self.vocabulary_size)
        ids = top_k(tf.stop_gradient(self.logits(features)), size)[1]
        ids = tf.concat([listed_ids, ids], axis=1)
        # Keep the first `size` distinct ids.
        places = tf.range(size + listed_ids.shape[1])
        repeated = tf.reduce_any((ids[..., None] == ids[:, None]) & (places < places[:, None]), 2)
        first = tf.math.top_k(-tf.where(repeated, tf.size(places), places), size).indices
        return self.logits_of(features, tf.gather(ids, first, batch_dims=1))

    def logits_of(self, features: tf.Tensor, ids: tf.Tensor) -> Shortlist:
        rows = tf.gather(tf.cast(self._table, self._dtype), ids)
        return Shortlist(ids, tf.cast(tf.reduce_sum(rows * features[:, None], axis=2), tf.float32))

    def log_probs_at(
        self, features: tf.Tensor, ids: tf.Tensor, step_mask: tf.Tensor, temperature: float
    ) -> LogProbs:
        return tied_log_probs(features, self._table, ids, step_mask, temperature)

    def cross_entropy(
        self, features: tf.Tensor, ids: tf.Tensor, weights: tf.Tensor, smoothing: float = 0.0
    ) -> tf.Tensor:
        if under_xla():  # XLA needs fixed shapes, and fuses these ops by itself.
            log_probs = tf.nn.log_softmax(self.logits(features))
            floor = smoothing / self.vocabulary_size
            labels = tf.one_hot(ids, self.vocabulary_size, 1 - smoothing + floor, floor)
            return -tf.reduce_sum(tf.stop_gradient(weights) * tf.reduce_sum(labels * log_probs, -1))
        counted = tf.where(tf.not_equal(tf.reshape(weights, [-1]), 0))[:, 0]
        ids, weights = (tf.gather(tf.reshape(x, [-1]), counted) for x in (ids, weights))
        features = tf.gather(tf.reshape(features, [-1, self._width]), counted)
        return tied_cross_entropy(features, self._table, ids, weights, smoothing)
