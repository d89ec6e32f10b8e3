"""Layer normalisation with its gradient written out, which takes a fifth of the operations."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from tf_debleu.layers.dense import on_rows

_EPSILON = 1e-5


class LayerNorm(keras.layers.LayerNormalization):
    """Over the last axis, and in float32."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(epsilon=_EPSILON, **kwargs)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return layer_norm(inputs, self.gamma, self.beta)


def layer_norm(inputs: tf.Tensor, gain: Any, bias: Any) -> tf.Tensor:
    x, gain, bias = (tf.cast(tf.convert_to_tensor(v), tf.float32) for v in (inputs, gain, bias))
    outputs = on_rows(lambda rows: _normalize(rows, gain, bias), x, x.shape[-1])
    return tf.cast(outputs, inputs.dtype)


@tf.custom_gradient
def _normalize(rows: tf.Tensor, gain: tf.Tensor, bias: tf.Tensor) -> tuple[Any, Callable[..., Any]]:
    def mean(x: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(x, axis=1, keepdims=True)

    centred = rows - mean(rows)
    scale = tf.math.rsqrt(mean(tf.square(centred)) + _EPSILON)
    normal = centred * scale

    def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, ...]:
        by_normal = upstream * gain
        by_rows = (by_normal - mean(by_normal) - normal * mean(by_normal * normal)) * scale
        return by_rows, tf.reduce_sum(upstream * normal, 0), tf.reduce_sum(upstream, 0)

    return tf.nn.bias_add(normal * gain, bias), gradient
