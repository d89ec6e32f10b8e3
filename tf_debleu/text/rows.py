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


def count_before(amounts: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """For each value, the sum of the earlier `amounts` of its row. `rows` must be ascending."""
    sums = tf.cumsum(tf.cast(amounts, tf.int64), exclusive=True)
    return sums - tf.gather(sums, tf.searchsorted(rows, rows))


def ascending_order(keys: tf.Tensor) -> tf.Tensor:
    """A stable `tf.argsort` of keys that are not negative."""
    return tf.math.top_k(-keys, tf.size(keys)).indices


def numbered(texts: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """A number from 0 up for each distinct pair of a text and a row."""
    return tf.unique(tf.unique(texts, tf.int64).idx * 2**31 + rows, tf.int64).idx


def paired(
    texts: tf.Tensor, rows: tf.Tensor, other_texts: tf.Tensor, other_rows: tf.Tensor
) -> tf.Tensor:
    """For each text, the index of an equal one in the same row of the others, or -1.

    If a row repeats a text, the first goes with the first, the second with the second, and so on.
    """
    numbers = numbered(tf.concat([texts, other_texts], 0), tf.concat([rows, other_rows], 0))
    own, others = tf.split(numbers, [tf.size(texts), -1])
    order, other_order = ascending_order(own), ascending_order(others)
    own, others = tf.gather(own, order), tf.gather(others, other_order)
    places = tf.searchsorted(others, own) + tf.range(tf.size(own)) - tf.searchsorted(own, own)
    places = tf.where(places < tf.searchsorted(others, own, "right"), places + 1, 0)
    partners = tf.gather(tf.pad(other_order, [[1, 0]], constant_values=-1), places)
    return tf.gather(partners, tf.math.invert_permutation(order))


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
