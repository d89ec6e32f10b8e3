"""Input noise that makes reconstruction need the style code.

An attentional autoencoder learns to copy and to ignore the code. Fine-tuning must then invent
style transfer from the classifier's gradient alone, and what it invents is "great great". So the
autoencoder reads each sentence with its style words corrupted, and must restore them from the code.
Style words are found by counting, after Li et al. (2018).
"""

import numpy as np
import tensorflow as tf

from tf_debleu.decoding.feeds import derive_seed
from tf_debleu.tensors.graphs import under_xla
from tf_debleu.text.vocabulary import PAD_ID, UNK_ID

# Added to each word's count in every style, so that a rare word does not look like a style word.
_PRIOR_COUNT = 10
_DROPPED_SHARE = 0.2
_INSERTED_SHARE = 0.03


class StyleNoise:
    """Swaps or drops words of a sentence's style, and inserts words of another style."""

    def __init__(self, counts: np.ndarray, strength: float) -> None:
        """`counts` is `[styles, V]`. A word seen in one style alone is corrupted at `strength`."""
        totals, even = np.maximum(counts.sum(axis=1, keepdims=True), 1), 1 / len(counts)
        rates = counts / totals + _PRIOR_COUNT / totals.sum()
        salience = np.maximum(rates / rates.sum(axis=0) - even, 0) / (1 - even)
        salience[:, : UNK_ID + 1] = 0
        typical = counts * salience**2
        self._chances = tf.constant(strength * salience**2, tf.float32)
        self._insertion = strength * _INSERTED_SHARE * tf.constant(typical.any(axis=1), tf.float32)
        cumulative = typical.cumsum(axis=1) / np.maximum(typical.sum(axis=1, keepdims=True), 1e-9)
        # Each style's index is added to its row, so one sorted list can sample from any style.
        self._cumulative = tf.constant((cumulative + np.arange(len(counts))[:, None]).ravel())

    def __call__(
        self, ids: tf.Tensor, labels: tf.Tensor, other_labels: tf.Tensor, seed: tf.Tensor
    ) -> tf.Tensor:
        """Corrupts ids `[B, T]` of the styles `labels` with words of the styles `other_labels`."""
        shape, size = tf.shape(ids), self._chances.shape[1]
        draws = tf.random.stateless_uniform([4, shape[0], shape[1]], derive_seed(seed, 0))
        corrupt, drop, insert, pick = tf.unstack(draws, 4)
        places = tf.cast(pick, tf.float64) + tf.cast(other_labels, tf.float64)[:, None]
        found = tf.searchsorted(self._cumulative, tf.reshape(places, [-1]), side="right")
        other_ids = tf.reshape(found, shape) % size

        hit = corrupt < tf.gather(tf.reshape(self._chances, [-1]), labels[:, None] * size + ids)
        differs = tf.not_equal(labels, other_labels)[:, None]
        hit &= differs
        kept = tf.where(hit, tf.where(drop < _DROPPED_SHARE, PAD_ID, other_ids), ids)
        inserted = differs & (insert < tf.gather(self._insertion, other_labels)[:, None])
        before = tf.where(inserted & (ids > UNK_ID) & ~hit, other_ids, PAD_ID)
        mixed = tf.reshape(tf.stack([before, kept], axis=2), [shape[0], 2 * shape[1]])
        real = tf.cast(tf.not_equal(mixed, PAD_ID), tf.int32)
        places = tf.range(2 * shape[1])
        packed = tf.gather(mixed, tf.argsort(places - 2 * shape[1] * real), batch_dims=1)
        longest = tf.maximum(1, tf.reduce_max(tf.reduce_sum(real, axis=1)))
        return packed if under_xla() else packed[:, :longest]
