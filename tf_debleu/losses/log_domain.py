"""Logarithms whose values and gradients stay finite at zero and on empty tensors."""

from collections.abc import Sequence

from keras import ops

from tf_debleu.losses.backends import Tensor

# Stands for log 0. Its exponential is exactly 0, and unlike -inf it can be subtracted from itself.
LOG_ZERO = -1e4
# The gradient of a log is 1 / x, which has to fit in float32 with room to spare.
_SMALLEST = 1e-30

Axes = int | tuple[int, ...]


def as_float(values: Tensor | Sequence[float]) -> Tensor:
    """Float32, whatever Keras's `floatx` is."""
    return ops.convert_to_tensor(values, "float32")


def largest(values: Tensor, axis: Axes, at_least: float, keepdims: bool = False) -> Tensor:
    """`ops.max` with an `initial`, which in PyTorch gets the shape of an empty result wrong."""
    if 0 in tuple(values.shape):
        return ops.sum(values, axis, keepdims) + at_least
    return ops.maximum(ops.amax(values, axis, keepdims), at_least)


def safe_log(values: Tensor) -> Tensor:
    """Returns the log, or `LOG_ZERO` with no gradient at zero. NaN stays NaN."""
    zero = values < _SMALLEST
    return ops.where(zero, LOG_ZERO, ops.log(ops.where(zero, 1.0, values)))


def log_of_mask(mask: Tensor) -> Tensor:
    return as_float(~mask) * LOG_ZERO


def log_scale(log_values: Tensor, axis: Axes) -> Tensor:
    """The largest value along `axis`, as a constant to subtract before `exp`. Keeps the axis."""
    return largest(ops.stop_gradient(log_values), axis, LOG_ZERO, keepdims=True)


def log_sum(log_values: Tensor, axis: Axes) -> Tensor:
    scale = log_scale(log_values, axis)
    return ops.sum(scale, axis) + safe_log(ops.sum(ops.exp(log_values - scale), axis))


def log_add(log_values: Tensor, log_constants: list[float]) -> Tensor:
    """Adds `N` constants to values `[..., N]`, with both and the result given as logs."""
    constants = ops.zeros_like(log_values) + as_float(log_constants)
    return log_sum(ops.stack([log_values, constants]), 0)
