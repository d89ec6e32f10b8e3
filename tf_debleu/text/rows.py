"""Ragged rows of tokens. TensorFlow's own functions for these take many times as long to trace."""

import tensorflow as tf


def in_rows(values: tf.Tensor, rows: tf.Tensor, count: tf.Tensor) -> tf.RaggedTensor:
    """`rows`, which are in order, say to which of `count` rows each value belongs."""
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
    """How many of each row's values have their flag."""
    return tf.math.unsorted_segment_sum(tf.cast(flags, tf.int32), rows_of(parts), parts.nrows())


def selected(flags: tf.Tensor, *tensors: tf.Tensor) -> list[tf.Tensor]:
    places = tf.reshape(tf.where(flags), [-1])
    return [tf.gather(tensor, places) for tensor in tensors]
