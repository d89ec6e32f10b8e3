"""The optimizer of an update."""

import keras
import tensorflow as tf

from tf_debleu.settings.phases import Update

_CLIP_NORM = 5.0


class FusedAdam(keras.optimizers.Adam):
    """Keras's Adam, with one op for each variable in place of a dozen."""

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


def make_optimizer(update: Update, steps: int) -> keras.Optimizer:
    warmup = min(update.warmup_steps, steps // 2)
    rate = keras.optimizers.schedules.CosineDecay(
        update.learning_rate / (warmup + 1),
        steps - warmup,
        alpha=update.decay_to,
        warmup_target=update.learning_rate if warmup else None,
        warmup_steps=warmup,
    )
    clip_norm = _CLIP_NORM / tf.distribute.get_strategy().num_replicas_in_sync
    adam = FusedAdam(rate, beta_2=0.98, global_clipnorm=clip_norm)
    if keras.config.dtype_policy().compute_dtype == "float16":
        return keras.optimizers.LossScaleOptimizer(adam, initial_scale=2.0**10)
    return adam
