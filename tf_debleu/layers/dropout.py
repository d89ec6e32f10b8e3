"""Dropout whose masks differ between replicas. Keras's would give them all the same seed."""

import keras
import tensorflow as tf


class Dropout(keras.layers.Dropout):
    """On one device, and on the first replica, it draws what Keras's does."""

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        if not training or not self.rate:
            return inputs
        seed = tf.cast(self._next_seed(), tf.int32)
        return tf.nn.experimental.stateless_dropout(inputs, self.rate, seed)

    def _next_seed(self) -> tf.Tensor:
        """The layer's seed, offset by the replica's id. The stored state is the same on all."""
        seed, context = self.seed_generator.next(), tf.distribute.get_replica_context()
        if context is None or context.num_replicas_in_sync == 1:
            return seed
        return seed + tf.cast(tf.stack([context.replica_id_in_sync_group, 0]), seed.dtype)


class ByteDropout(Dropout):
    """Spends one random byte on each value, where Keras spends four.

    The rate is rounded down to a multiple of 1/256.
    """

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        threshold = int(self.rate * 256)
        if not training or not threshold:
            return inputs
        size, seed = tf.size(inputs), self._next_seed()
        words = tf.random.stateless_uniform([(size + 3) // 4], seed, None, None, tf.int32)
        draws = tf.reshape(tf.bitcast(words, tf.uint8), [-1])[:size]
        scales = tf.cast(draws >= threshold, inputs.dtype) * (256 / (256 - threshold))
        return inputs * tf.reshape(scales, tf.shape(inputs))
