"""Logarithms whose values and gradients stay finite at zero and on empty tensors."""

import tensorflow as tf

# Stands for log 0. Its exponential is exactly 0, and unlike -inf it can be subtracted from itself.
LOG_ZERO = -1e4
# The gradient of a log is 1 / x, which has to fit in float32 with room to spare.
_SMALLEST = 1e-30


def safe_log(values: tf.Tensor) -> tf.Tensor:
    """Returns the log, or `LOG_ZERO` with no gradient at zero. NaN stays NaN."""
    zero = values < _SMALLEST
    return tf.where(zero, LOG_ZERO, tf.math.log(tf.where(zero, 1.0, values)))


def log_scale(log_values: tf.Tensor, axis: int | list[int]) -> tf.Tensor:
    """Returns the constant to take out before `exp`: the largest value, with `axis` kept."""
    return tf.maximum(tf.reduce_max(tf.stop_gradient(log_values), axis, keepdims=True), LOG_ZERO)


def log_sum(log_values: tf.Tensor, axis: int | list[int]) -> tf.Tensor:
    scale = log_scale(log_values, axis)
    return tf.squeeze(scale, axis) + safe_log(tf.reduce_sum(tf.exp(log_values - scale), axis))


def log_add(log_values: tf.Tensor, log_constants: list[float]) -> tf.Tensor:
    """Adds `N` constants to values `[..., N]`, with both and the result given as logs."""
    return log_sum(tf.stack([log_values, tf.zeros_like(log_values) + log_constants]), 0)
