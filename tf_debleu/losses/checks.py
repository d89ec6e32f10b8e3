"""Checks on what users pass, which hold in eager code and in compiled code."""

from typing import Any

import keras
from keras import ops

from tf_debleu.errors import InputError
from tf_debleu.losses.backends import Tensor, backend

# The Keras backend that goes with a tensor, by the package of the tensor's class.
_BACKENDS = {"torch": "torch", "jax": "jax", "jaxlib": "jax", "tensorflow": "tensorflow"}


def require(condition: Tensor | bool, message: str) -> Tensor | bool:
    """Raises as soon as `condition` is known to fail, and returns whether it holds.

    Compiled code cannot raise, so the caller uses the returned flag to turn its result into NaN.
    """
    if not isinstance(condition, bool):
        return backend.check(ops.all(condition), message)
    if not condition:
        raise InputError(message)
    return True


def checked_max_order(max_order: int) -> int:
    if max_order < 1 or max_order % 1:
        raise InputError(f"max_order is {max_order!r}. Give a whole number of 1 or more.")
    return int(max_order)


def require_own_backend(y_pred: Any) -> None:
    """Refuses a tensor of another framework, since converting it would lose its gradient."""
    needed = _BACKENDS.get(type(y_pred).__module__.partition(".")[0])
    if needed not in (None, keras.config.backend()):
        raise InputError(
            f"y_pred is a {needed} tensor, but Keras's backend is {keras.config.backend()}. "
            f"Set KERAS_BACKEND={needed} before Keras is imported."
        )


def as_dense_tensor(value: Any, name: str) -> Tensor:
    message = f"{name} is ragged, or not an array of numbers. Pad its rows to one length."
    if hasattr(value, "row_splits") or getattr(value, "is_nested", False):
        raise InputError(message)
    try:
        return ops.convert_to_tensor(value)
    except (TypeError, ValueError) as error:
        raise InputError(message) from error


def dtype_of(tensor: Tensor) -> str:
    return keras.backend.standardize_dtype(tensor.dtype)
