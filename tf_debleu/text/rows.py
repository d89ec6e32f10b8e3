"""Helpers for rows of tokens. TensorFlow's own ragged functions are many times slower to trace."""

from typing import Any

import tensorflow as tf


def in_rows(values: tf.Tensor, rows: tf.Tensor, count: tf.Tensor) -> tf.RaggedTensor:
    """Groups `values` into `count` rows. `rows` has each value's row, in ascending order."""
    splits = tf.searchsorted(rows, tf.range(count + 1), out_type=tf.int64)
    return tf.RaggedTensor.from_row_splits(values, splits, validate=False)


def rows_of(parts: tf.RaggedTensor) -> tf.Tensor:
    places = tf.range(tf.size(parts.values, tf.int64))
    return tf.searchsorted(parts.row_splits, places, "right", tf.int64) - 1


def places_of(parts: tf.RaggedTensor) -> tf.Tensor:
    """Each value's place in its row."""
    return tf.range(tf.size(parts.values, tf.int64)) - tf.gather(parts.row_splits, rows_of(parts))


def joined(parts: tf.RaggedTensor) -> tf.Tensor:
    return tf.strings.unsorted_segment_join(parts.values, rows_of(parts), parts.nrows())


def counted(parts: tf.RaggedTensor, flags: tf.Tensor) -> tf.Tensor:
    """For each row, how many of its values' `flags` are true."""
    return tf.math.unsorted_segment_sum(tf.cast(flags, tf.int32), rows_of(parts), parts.nrows())


def selected(flags: tf.Tensor, *tensors: tf.Tensor) -> list[tf.Tensor]:
    places = tf.reshape(tf.where(flags), [-1])
    return [tf.gather(tensor, places) for tensor in tensors]


def padded(tokens: tf.RaggedTensor) -> tf.Tensor:
    """Tokens `[B, S]`, padded with "" to the shape of their ids with an end token."""
    return tf.pad(tokens.to_tensor(""), [[0, 0], [0, 1]], constant_values="")


def previous(values: tf.Tensor, first: Any = False) -> tf.Tensor:
    """The left neighbour of each value, along the last axis."""
    paddings = [[0, 0]] * (len(values.shape) - 1) + [[1, 0]]
    return tf.pad(values, paddings, constant_values=first)[..., :-1]


def following(values: tf.Tensor, last: Any = False) -> tf.Tensor:
    """The right neighbour of each value, along the last axis."""
    paddings = [[0, 0]] * (len(values.shape) - 1) + [[0, 1]]
    return tf.pad(values, paddings, constant_values=last)[..., 1:]
