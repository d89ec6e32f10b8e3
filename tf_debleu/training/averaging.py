"""A running mean of the weights, which is steadier than any one step's."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import tensorflow as tf


class WeightAverage:
    """Step t counts in proportion to t (Lacoste-Julien et al. 2012), which suits any length."""

    def __init__(self, weights: Sequence[keras.Variable]) -> None:
        def blank(shape: Sequence[int]) -> keras.Variable:
            return keras.Variable("zeros", shape, "float32", trainable=False, autocast=False)

        self._count, means = blank(()), [blank(weight.shape) for weight in weights]
        self._pairs = [(w.value, mean.value) for w, mean in zip(weights, means, strict=True)]
        self.variables = [self._count, *means]

    @tf.function(autograph=False)
    def update(self) -> None:
        share = 2 / (self._count.value.assign_add(1.0) + 1)
        for weight, mean in self._pairs:
            mean.assign_add(share * (weight - mean))

    @contextlib.contextmanager
    def in_place(self) -> Iterator[None]:
        """The model has the mean for a while, and then exactly the weights that it had."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        for weight, mean in self._pairs:
            held = tf.convert_to_tensor(weight)
            weight.assign(tf.convert_to_tensor(mean))
            mean.assign(held)


class AverageWeights(keras.callbacks.Callback):
    """Leaves the model, after `fit`, with the `WeightAverage` of its steps."""

    def on_train_begin(self, logs: Any = None) -> None:
        self._average = WeightAverage(self.model.trainable_weights)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._average.update()

    def on_train_end(self, logs: Any = None) -> None:
        count, *means = self._average.variables
        if count.numpy():
            for weight, mean in zip(self.model.trainable_weights, means, strict=True):
                weight.assign(mean)
        del self._average
