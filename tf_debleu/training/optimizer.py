"""The optimizer of an update."""

import math
from typing import Any

import keras
import tensorflow as tf

from tf_debleu.config.phases import Update

CLIP_NORM = 5.0


class FusedAdam(keras.optimizers.Adam):
    """Keras's Adam, with one op for each variable in place of a dozen."""

    def _all_reduce_sum_gradients(self, pairs: Any) -> Any:
        """The trainer has added the replicas' gradients."""
        return pairs

    def update_step(
        self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: tf.Tensor
    ) -> None:
        index, step = self._get_variable_index(variable), tf.cast(self.iterations + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].value.handle,
            v=self._velocities[index].value.handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=learning_rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )


def clipped(gradients: list[tf.Tensor], norm: tf.Tensor) -> list[tf.Tensor]:
    """Keras's clipping would pass over all gradients three times, even those that need none."""
    return tf.cond(
        norm > CLIP_NORM, lambda: [g * (CLIP_NORM / norm) for g in gradients], lambda: gradients
    )


class WarmupCosine(keras.optimizers.schedules.LearningRateSchedule):
    """Keras's `CosineDecay`, over a number of `steps` that may change while it runs."""

    def __init__(self, update: Update, steps: Any) -> None:
        self._update, self._steps = update, steps

    def __call__(self, step: Any) -> tf.Tensor:
        step, steps, update = (
            tf.cast(step, tf.float32),
            tf.cast(self._steps, tf.float32),
            self._update,
        )
        warmup = tf.minimum(float(update.warmup_steps), steps // 2)
        cosine = (1 + tf.cos(math.pi * tf.minimum((step - warmup) / (steps - warmup), 1.0))) / 2
        decayed = update.decay_to + (1 - update.decay_to) * cosine
        return update.learning_rate * tf.where(step < warmup, (step + 1) / (warmup + 1), decayed)


def make_optimizer(update: Update, steps: Any) -> keras.Optimizer:
    adam = FusedAdam(WarmupCosine(update, steps), beta_2=0.98)
    if keras.config.dtype_policy().compute_dtype == "float16":
        return keras.optimizers.LossScaleOptimizer(adam, initial_scale=2.0**10)
    return adam
