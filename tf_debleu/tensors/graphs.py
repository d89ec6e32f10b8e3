"""Small helpers for graph code."""

from typing import Any

import tensorflow as tf


def under_xla() -> bool:
    """Whether the code being traced will be compiled by XLA, where shapes must be static."""
    return tf.__internal__.get_enclosing_xla_context() is not None


def repeat_rows(structure: Any, times: int | tf.Tensor) -> Any:
    """`[B, ...]` to `[B * times, ...]` in every leaf, each row's copies side by side."""

    def repeat(leaf: tf.Tensor) -> tf.Tensor:
        return tf.gather(leaf, tf.range(tf.shape(leaf)[0] * times) // times)

    return tf.nest.map_structure(repeat, structure)
