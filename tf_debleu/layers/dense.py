"""Products of sequences with one matrix."""

from collections.abc import Callable

import keras
import tensorflow as tf


def on_rows(function: Callable[[tf.Tensor], tf.Tensor], x: tf.Tensor, width: int) -> tf.Tensor:
    """Applies a function of `[rows, D]`, with `width` outputs, to `[..., D]`.

    Without this reshape, a product would compute a weight gradient for each sentence and sum them.
    """
    if len(x.shape) == 2:
        return function(x)
    outputs = function(tf.reshape(x, [-1, x.shape[-1] or tf.shape(x)[-1]]))
    return tf.reshape(outputs, [*tf.unstack(tf.shape(x), len(x.shape))[:-1], width])


class SequenceDense(keras.layers.Dense):
    """`Dense` for 3-D inputs inside a loop, where XLA cannot compile the gradient of Keras's."""

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return on_rows(super().call, inputs, self.units)
