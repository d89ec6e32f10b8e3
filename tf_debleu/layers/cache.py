"""A key/value cache that gradients pass through.

keras-hub writes its cache with `slice_update`, an XLA op that has no gradient and that stock
TensorFlow Serving cannot run.
"""

from typing import NamedTuple

import tensorflow as tf

from tf_debleu.tensors.graphs import under_xla


class Cache(NamedTuple):
    """It grows by one position at each step. Under XLA it has its final size from the start."""

    keys: tf.Tensor  # [B, heads, positions, width]
    values: tf.Tensor

    @classmethod
    def empty(
        cls, rows: tf.Tensor, heads: int, steps: tf.Tensor, width: int, dtype: str
    ) -> "Cache":
        # Hide the size from the graph: a `while_loop` may change only sizes that are unknown.
        positions = steps if under_xla() else tf.compat.v1.placeholder_with_default(0, [])
        zeros = tf.zeros([rows, heads, positions, width], dtype)
        return cls(zeros, zeros)

    def size_once_written(self) -> tf.Tensor:
        return tf.shape(self.keys)[2] + (0 if under_xla() else 1)

    def followed_by(self, other: "Cache") -> "Cache":
        return Cache(*(tf.concat(pair, axis=2) for pair in zip(self, other, strict=True)))

    def written(self, t: tf.Tensor, entry: "Cache") -> "Cache":
        """The cache with `entry` at the next position, `t`."""
        if not under_xla():
            return self.followed_by(entry)
        slot = tf.one_hot(t, tf.shape(self.keys)[2], dtype=self.keys.dtype)[:, None]
        return Cache(self.keys + slot * entry.keys, self.values + slot * entry.values)
