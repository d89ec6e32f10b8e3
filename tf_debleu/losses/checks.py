"""Checks on tensors, which hold in eager code, in a graph and under XLA."""

import tensorflow as tf

from tf_debleu.errors import InputError


def require(condition: tf.Tensor, message: str) -> tf.Tensor:
    """Raises as soon as `condition` is known to fail, and returns whether it holds.

    A graph raises `tf.errors.InvalidArgumentError` when it runs. XLA drops assertions, so the
    caller uses the returned flag to turn its result into NaN.
    """
    holds = tf.reduce_all(condition)
    if not tf.executing_eagerly():
        with tf.control_dependencies([tf.raw_ops.Assert(condition=holds, data=[message])]):
            return tf.identity(holds)
    if not holds:
        raise InputError(message)
    return holds


def require_probabilities(probs: tf.Tensor, chosen: tf.Tensor, step_mask: tf.Tensor) -> tf.Tensor:
    """Looks at the first step and at the `chosen` values, which spares a pass over `probs`."""
    slack = 0.05  # Covers the rounding of bfloat16.
    first_sums = tf.reduce_sum(tf.cast(tf.stop_gradient(probs)[:, :1], tf.float32), -1)  # [B, 1]
    # Written so that NaN passes: a model that has diverged has not confused its arguments.
    bad_sum = (tf.abs(first_sums - 1) > slack) & step_mask[:, :1]
    bad_value = tf.reduce_any(tf.abs(chosen - 0.5) > 0.5 + slack, -1) & step_mask
    return require(
        ~(tf.reduce_any(bad_sum) | tf.reduce_any(bad_value)),
        "y_pred does not hold probabilities that sum to 1; it looks like logits. "
        "Pass from_logits=True, or end the model with a softmax.",
    )
