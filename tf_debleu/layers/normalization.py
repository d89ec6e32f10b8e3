"""Normalisation over the last axis, computed in float32 whatever the inputs' precision."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from tf_debleu.layers.dense import on_rows


class LayerNorm(keras.layers.LayerNormalization):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(epsilon=1e-5, **kwargs)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return layer_norm(inputs, self.gamma, self.beta, self.epsilon)


def layer_norm(inputs: tf.Tensor, gamma: Any, beta: Any, epsilon: float) -> tf.Tensor:
    """Its gradient is written by hand, which takes a fifth of the automatic one's operations."""

    @tf.custom_gradient
    def normalize(rows: tf.Tensor, gamma: Any, beta: Any) -> tuple[tf.Tensor, Callable[..., Any]]:
        centred = rows - _mean(rows)
        scale = tf.math.rsqrt(_mean(tf.square(centred)) + epsilon)
        normal = centred * scale

        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, ...]:
            by_normal = upstream * gamma
            by_rows = (by_normal - _mean(by_normal) - normal * _mean(by_normal * normal)) * scale
            return by_rows, tf.reduce_sum(upstream * normal, 0), tf.reduce_sum(upstream, 0)

        return tf.nn.bias_add(normal * gamma, beta), gradient

    x, gamma, beta = (tf.cast(tf.convert_to_tensor(v), tf.float32) for v in (inputs, gamma, beta))
    return tf.cast(on_rows(lambda rows: normalize(rows, gamma, beta), x, x.shape[-1]), inputs.dtype)


def rms_norm(inputs: tf.Tensor, gamma: Any, epsilon: float) -> tf.Tensor:
    x = tf.cast(inputs, tf.float32)
    normal = x * tf.math.rsqrt(_mean(tf.square(x)) + epsilon)
    return tf.cast(normal * tf.cast(gamma, tf.float32), inputs.dtype)


def _mean(x: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(x, axis=-1, keepdims=True)
