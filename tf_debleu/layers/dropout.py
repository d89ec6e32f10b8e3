"""Dropout that spends one random byte on each value, where Keras's spends four."""

import keras
import tensorflow as tf


class ByteDropout(keras.layers.Dropout):
    """The rate is rounded down to a multiple of 1/256."""

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        threshold = int(self.rate * 256)
        if not training or not threshold:
            return inputs
        size, seed = tf.size(inputs), self.seed_generator.next()
        words = tf.random.stateless_uniform([(size + 3) // 4], seed, None, None, tf.int32)
        draws = tf.reshape(tf.bitcast(words, tf.uint8), [-1])[:size]
        scales = tf.cast(draws >= threshold, inputs.dtype) * (256 / (256 - threshold))
        return inputs * tf.reshape(scales, tf.shape(inputs))
