"""Products of many small matrices, as attention needs them."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def batch_product(a: tf.Tensor, b: tf.Tensor, transpose_b: bool = False) -> tf.Tensor:
    """`tf.matmul` of operands whose batch axes are equal.

    oneDNN replaces the op that `tf.matmul` makes, and caches a kernel for each new shape, of which
    text has thousands. It leaves `BatchMatMulV3` alone, but that op's default gradient calls
    `tf.matmul`, so the gradient is written here too.
    """
    # On a CPU, `BatchMatMulV3` lacks float16, and only oneDNN is fast in bfloat16.
    if a.dtype != tf.float32:
        return tf.matmul(a, b, transpose_b=transpose_b)

    @tf.custom_gradient
    def product(a: tf.Tensor, b: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            by_b = _product(upstream, a, True) if transpose_b else _product(a, upstream, True)
            return _product(upstream, b, transpose_b=not transpose_b), by_b

        return _product(a, b, transpose_b=transpose_b), gradient

    return product(a, b)


def _product(
    a: tf.Tensor, b: tf.Tensor, transpose_a: bool = False, transpose_b: bool = False
) -> tf.Tensor:
    return tf.raw_ops.BatchMatMulV3(x=a, y=b, Tout=a.dtype, adj_x=transpose_a, adj_y=transpose_b)
