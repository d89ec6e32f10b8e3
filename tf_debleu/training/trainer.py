"""The one train step, for every model and objective."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from tf_debleu.contracts import Batch, Knobs, Model, token_count
from tf_debleu.objectives.shares import sum_over_replicas
from tf_debleu.settings.phases import Phase, Update

# Given a batch, returns the function from a term's name to this replica's share of that term.
Objective = Callable[[Knobs, Batch], Callable[[str], tf.Tensor]]

_CLIP_NORM = 5.0


class Trainer(keras.Model):
    """Runs the updates of a phase. Build it inside the strategy's scope, and call `fit`."""

    def __init__(self, model: Model, objective: Objective, phase: Phase) -> None:
        super().__init__(name="trainer")
        groups = model.variable_groups()
        # A closure, because Keras would wrap and track the phase's lists and dicts.
        updates = [(u, groups[u.group], _optimizer(u, phase.steps)) for u in phase.updates]
        for _, variables, optimizer in updates:
            optimizer.build(variables)
        knobs = {name: tf.Variable(0.0, trainable=False) for name in phase.knobs}
        self._plan = lambda: (objective, knobs, updates)
        fresh, traced = [variable.numpy() for variable in self.optimizer_variables], _traced(phase)
        self._fresh_state = lambda: fresh
        self.suits = lambda other: _traced(other) == traced
        self.compile(optimizer=None, jit_compile=False)
        self.built = True

    @property
    def optimizer_variables(self) -> list[keras.Variable]:
        return [variable for *_, optimizer in self._plan()[2] for variable in optimizer.variables]

    def begin(self, phase: Phase, saved_state: Sequence[Any]) -> None:
        """Sets the knobs, and restarts the optimizers or takes them up from `saved_state`."""
        for name, variable in self._plan()[1].items():
            variable.assign(phase.knobs[name])
        state = saved_state or self._fresh_state()
        for variable, value in zip(self.optimizer_variables, state, strict=True):
            variable.assign(value)

    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        objective, knobs, updates = self._plan()
        shares = {"tokens": tf.cast(tf.reduce_sum(token_count(batch.target_ids)), tf.float32)}
        for update, variables, optimizer in updates:
            values = [variable.value for variable in variables]
            with tf.GradientTape(watch_accessed_variables=False) as tape:
                tape.watch(values)
                term = objective(knobs, batch)
                terms = {name: term(name) for name in update.terms}
                loss = tf.add_n([weight * terms[name] for name, weight in update.terms.items()])
                scaled_loss = optimizer.scale_loss(loss)
            gradients = tape.gradient(scaled_loss, values, unconnected_gradients="zero")
            optimizer.apply(_evenly_shared(gradients), variables)
            shares |= {f"{name}_loss": value for name, value in terms.items()}
            shares.setdefault("loss", loss)
        logs = dict(
            zip(shares, tf.unstack(sum_over_replicas(tf.stack([*shares.values()]))), strict=True)
        )
        return logs | {"learning_rate": tf.convert_to_tensor(updates[0][2].learning_rate)}

    def _maybe_symbolic_build(self, *args: Any, **kwargs: Any) -> None:
        """All is built. Under a strategy Keras would average the replicas' ids to build it."""


def _traced(phase: Phase) -> tuple[Any, ...]:
    """What a traced step holds of its phase. Tracing takes seconds, so it is kept if it can be."""
    return list(phase.updates), phase.steps, list(phase.knobs)


def _evenly_shared(gradients: Sequence[Any]) -> list[tf.Tensor]:
    """Equal parts of the global gradient. Keras clips each replica's part before it adds them."""
    replicas = tf.distribute.get_strategy().num_replicas_in_sync
    dense = [tf.convert_to_tensor(gradient) for gradient in gradients]
    return dense if replicas == 1 else [total / replicas for total in sum_over_replicas(dense)]


def _optimizer(update: Update, steps: int) -> keras.Optimizer:
    warmup = min(update.warmup_steps, steps // 2)
    rate = keras.optimizers.schedules.CosineDecay(
        update.learning_rate / (warmup + 1),
        steps - warmup,
        alpha=update.decay_to,
        warmup_target=update.learning_rate if warmup else None,
        warmup_steps=warmup,
    )
    clip_norm = _CLIP_NORM / tf.distribute.get_strategy().num_replicas_in_sync
    adam = keras.optimizers.Adam(rate, beta_2=0.98, global_clipnorm=clip_norm)
    if keras.config.dtype_policy().compute_dtype == "float16":
        return keras.optimizers.LossScaleOptimizer(adam, initial_scale=2.0**10)
    return adam
