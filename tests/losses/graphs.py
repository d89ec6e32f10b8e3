"""Gradients in TensorFlow's graphs."""

import tensorflow as tf

from tests.losses.batches import VOCABULARY


def taped(loss, ids, predictions, sample_weight=None):
    with tf.GradientTape() as tape:
        tape.watch(predictions)
        value = loss(ids, predictions, sample_weight)
    return value, tape.gradient(value, predictions)


def traced(loss, *, xla=False):
    """`taped` as one graph, which knows neither batch size nor length."""
    return tf.function(
        lambda ids, predictions: taped(loss, ids, predictions),
        [tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None, None, VOCABULARY])],
        autograph=False,
        jit_compile=xla,
    )
