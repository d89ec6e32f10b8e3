"""The ids that are not text. Each tokenizer has its own, in any order."""

from typing import NamedTuple

import tensorflow as tf


class SpecialIds(NamedTuple):
    """A sentence is its words, one `end`, then `pad`. A decoder reads `start` first."""

    pad: int
    start: int
    end: int
    unknown: int

    def token_mask(self, ids: tf.Tensor) -> tf.Tensor:
        """True up to and including the first end token of each row."""
        return tf.cumsum(tf.cast(tf.equal(ids, self.end), tf.int32), axis=-1, exclusive=True) < 1

    def token_count(self, ids: tf.Tensor) -> tf.Tensor:
        """The length of each row, its end token included."""
        return tf.reduce_sum(tf.cast(self.token_mask(ids), tf.int32), axis=-1)

    def is_special(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.reduce_any(tf.equal(ids[..., None], list(self)), axis=-1)

    def cut_at_end(self, ids: tf.Tensor) -> tf.Tensor:
        """Pads over whatever follows each row's end token."""
        return tf.where(self.token_mask(ids), ids, self.pad)

    def as_sentences(self, words: tf.RaggedTensor) -> tf.Tensor:
        """`[B, None]` to `[B, T]`, with end tokens and padding."""
        padded = tf.pad(words.to_tensor(self.pad), [[0, 0], [0, 1]], constant_values=self.pad)
        at_end = tf.one_hot(words.row_lengths(), tf.shape(padded)[1], True, False)
        return tf.where(at_end, self.end, padded)

    def widened(self, ids: tf.Tensor, width: int | tf.Tensor) -> tf.Tensor:
        """Pads the last axis to `width`."""
        paddings = [[0, 0]] * (len(ids.shape) - 1) + [[0, width - tf.shape(ids)[-1]]]
        return tf.pad(ids, paddings, constant_values=self.pad)
