"""The one train step, for every model and objective."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from tf_debleu.contracts import Batch, Model, token_count
from tf_debleu.objectives.shares import sum_over_replicas
from tf_debleu.settings.phases import Knobs, Phase, Update

# Given a batch, returns the function from a term's name to this replica's share of that term.
Objective = Callable[[Knobs, Batch], Callable[[str], tf.Tensor]]

_CLIP_NORM = 5.0


class Trainer(keras.Model):
    """Runs the updates of one phase. Build it inside the strategy's scope, and call `fit`."""

    def __init__(self, model: Model, objective: Objective, phase: Phase) -> None:
        super().__init__(name="trainer")
        groups = model.variable_groups()
        # A closure, because Keras would wrap and track the phase's lists and dicts.
        updates = [(u, groups[u.group], _optimizer(u, phase.steps)) for u in phase.updates]
        for _, variables, optimizer in updates:
            optimizer.build(variables)
        self._plan = lambda: (objective, phase.knobs, updates)
        self.compile(optimizer=None, jit_compile=False)
        self.built = True

    @property
    def optimizer_variables(self) -> list[keras.Variable]:
        return [variable for *_, optimizer in self._plan()[2] for variable in optimizer.variables]

    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        objective, knobs, updates = self._plan()
        shares = {"tokens": tf.cast(tf.reduce_sum(token_count(batch.target_ids)), tf.float32)}
        for update, variables, optimizer in updates:
            with tf.GradientTape(watch_accessed_variables=False) as tape:
                tape.watch([variable.value for variable in variables])
                term = objective(knobs, batch)
                terms = {name: term(name) for name in update.terms}
                loss = tf.add_n([weight * terms[name] for name, weight in update.terms.items()])
                scaled_loss = optimizer.scale_loss(loss)
            gradients = tape.gradient(scaled_loss, variables, unconnected_gradients="zero")
            optimizer.apply([tf.convert_to_tensor(gradient) for gradient in gradients], variables)
            shares |= {f"{name}_loss": value for name, value in terms.items()}
            shares.setdefault("loss", loss)
        logs = dict(
            zip(shares, tf.unstack(sum_over_replicas(tf.stack([*shares.values()]))), strict=True)
        )
        return logs | {"learning_rate": tf.convert_to_tensor(updates[0][2].learning_rate)}

    def _maybe_symbolic_build(self, *args: Any, **kwargs: Any) -> None:
        """All is built. Under a strategy Keras would average the replicas' ids to build it."""


def _optimizer(update: Update, steps: int) -> keras.Optimizer:
    warmup = min(update.warmup_steps, steps // 2)
    rate = keras.optimizers.schedules.CosineDecay(
        update.learning_rate / (warmup + 1),
        steps - warmup,
        alpha=update.decay_to,
        warmup_target=update.learning_rate if warmup else None,
        warmup_steps=warmup,
    )
    adam = keras.optimizers.Adam(rate, beta_2=0.98, global_clipnorm=_CLIP_NORM)
    if keras.config.dtype_policy().compute_dtype == "float16":
        return keras.optimizers.LossScaleOptimizer(adam, initial_scale=2.0**10)
    return adam
