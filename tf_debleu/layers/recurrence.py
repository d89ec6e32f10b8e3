"""Loops over the steps of a sequence."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def time_major(x: tf.Tensor) -> tf.Tensor:
    """Swaps `[B, T, D]` and `[T, B, D]`."""
    return tf.transpose(x, [1, 0, 2])


def scan(update: Callable[[Any, tf.Tensor], Any], inputs: tf.Tensor, state: Any) -> tf.Tensor:
    """`tf.scan(update, inputs, state)[0]`, without storing the rest of each state."""
    steps, first = tf.shape(inputs)[0], state[0]
    unread = tf.TensorArray(inputs.dtype, steps).unstack(inputs)

    def body(t: tf.Tensor, state: Any, outputs: tf.TensorArray) -> Any:
        state = update(state, unread.read(t))
        return t + 1, state, outputs.write(t, state[0])

    start = (0, state, tf.TensorArray(first.dtype, steps, element_shape=first.shape))
    return tf.while_loop(lambda *_: True, body, start, maximum_iterations=steps)[-1].stack()
