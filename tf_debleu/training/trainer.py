"""The one train step, for every model and objective."""

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from tf_debleu.config.phases import Phase, Update
from tf_debleu.decoding.contracts import Batch, ScheduleValues, TextModel
from tf_debleu.objectives.shares import sum_over_replicas
from tf_debleu.runs.migrate import merge_head_axis
from tf_debleu.training.averaging import WeightAverage
from tf_debleu.training.optimizer import CLIP_NORM, clipped, make_optimizer

# Given a batch, returns the function from a term's name to this replica's share of that term.
# That function may have `measures`: shares of other figures to log, which its calls fill in.
Objective = Callable[[ScheduleValues, Batch], Callable[[str], tf.Tensor]]
Logs = dict[str, tf.Tensor]


class _OptimizerStep:
    """An update with its variables and optimizer."""

    def __init__(self, update: Update, variables: Sequence[keras.Variable], steps: Any) -> None:
        self._update, self.variables = update, variables
        self.optimizer = make_optimizer(update, steps)
        self.optimizer.build(variables)

    def gradients(self, term: Callable[[str], tf.Tensor]) -> tuple[list[tf.Tensor], Logs]:
        values = [variable.value for variable in self.variables]
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(values)
            terms = {name: term(name) for name in self._update.terms}
            loss = tf.add_n([self._weight(name) * value for name, value in terms.items()])
            scaled_loss = self.optimizer.scale_loss(loss)
        gradients = tape.gradient(scaled_loss, values, unconnected_gradients="zero")
        logs = {f"{name}_loss": value for name, value in terms.items()} | {"loss": loss}
        logs |= getattr(term, "measures", {})
        return [tf.convert_to_tensor(gradient) for gradient in gradients], logs

    def apply(self, gradients: list[tf.Tensor]) -> Logs:
        gradients = sum_over_replicas(gradients)
        norm = tf.linalg.global_norm(gradients) / self.optimizer.scale_loss(1.0)
        self.optimizer.apply(clipped(gradients, norm), self.variables)
        # A float16 step that overflows is skipped, and is no divergence.
        norm = tf.where(tf.math.is_finite(norm), norm, 0.0)
        return {"gradient_norm": norm, "clipped": tf.cast(norm > CLIP_NORM, tf.float32)}

    def _weight(self, term: str) -> float | tf.Tensor:
        weight = self._update.terms[term]
        if ramp := self._update.ramps.get(term):
            return weight * tf.minimum(tf.cast(self.optimizer.iterations, tf.float32) / ramp, 1.0)
        return weight


class _Plan:
    """A phase, ready to run. Keras would wrap and track these lists and dicts on the trainer."""

    def __init__(self, model: TextModel, objective: Objective, phase: Phase) -> None:
        groups = model.variable_groups()
        self.objective, self.traced = objective, _traced(phase)
        self.length = tf.Variable(float(phase.steps), trainable=False)
        self.optimizer_steps = [
            _OptimizerStep(u, groups[u.group], self.length) for u in phase.updates
        ]
        self.schedule_values = {
            name: tf.Variable(0.0, trainable=False) for name in phase.schedule_values
        }
        self.state = [v for step in self.optimizer_steps for v in step.optimizer.variables]
        trained = [v for step in self.optimizer_steps for v in step.variables]
        self.average = WeightAverage(trained) if phase.averaged else None
        self.state += self.average.variables if self.average else []
        # Only scalars, such as the loss scale, start above zero. A copy of the rest would be large.
        self.fresh_state = [None if len(v.shape) else v.numpy() for v in self.state]
        self.special = model.target.special
        # Each replica's own running totals over the parts of a batch.
        self.totals = [
            [_replica_total(variable.shape) for variable in step.variables if phase.parts > 1]
            for step in self.optimizer_steps
        ]


class Trainer(keras.Model):
    """Runs the updates of a phase. Build it inside the strategy's scope, and call `fit`."""

    train_function: Callable[[Any], Logs] | None

    def __init__(
        self, model: TextModel, objective: Objective, phase: Phase, *, jit_compile: bool = False
    ) -> None:
        super().__init__(name="trainer")
        self._plan, self._parts, self._xla = (
            _Plan(model, objective, phase),
            phase.parts,
            jit_compile,
        )
        self.compile(optimizer=None, jit_compile=False)
        self.built = True

    @property
    def optimizer_variables(self) -> list[keras.Variable]:
        return self._plan.state

    def averaged_weights(self) -> contextlib.AbstractContextManager[None]:
        """Gives the model the weights to evaluate."""
        return self._plan.average.in_place() if self._plan.average else contextlib.nullcontext()

    def release(self) -> None:
        """Frees the optimizers' state, after which this trainer cannot be used.

        Deleting it is not enough: TensorFlow never frees a graph that has a custom gradient, nor
        the variables that the graph reads.
        """
        plan = self._plan
        totals = [total for of_step in plan.totals for total in of_step]
        for variable in [v.value for v in plan.state if len(v.shape)] + totals:
            for copy in self.distribute_strategy.experimental_local_results(variable):
                with tf.device(copy.device):
                    empty = tf.zeros([0], copy.dtype)
                    tf.raw_ops.AssignVariableOp(resource=copy.handle, value=empty)

    def is_reusable_for(self, phase: Phase) -> bool:
        return _traced(phase) == self._plan.traced

    def begin(self, phase: Phase, saved_state: Sequence[Any]) -> None:
        """Sets the schedule values. The optimizers resume from `saved_state`, or else restart."""
        plan = self._plan
        self.set_schedule(phase.steps, phase.schedule_values)
        for variable, value in zip(plan.state, saved_state or plan.fresh_state, strict=True):
            zeros = value is None
            variable.assign(
                tf.zeros(variable.shape, variable.dtype)
                if zeros
                else merge_head_axis(value, variable.shape)
            )

    def set_schedule(self, steps: int, values: Mapping[str, float]) -> None:
        """Changes the phase's length, over which the rate decays, and some `schedule_values`."""
        self._plan.length.assign(steps)
        for name, value in values.items():
            self._plan.schedule_values[name].assign(value)

    def train_step(self, batch: Batch) -> Logs:
        """Updates the weights, or adds to the totals if `batch` is one of several parts."""
        plan = self._plan
        tokens = tf.cast(tf.reduce_sum(plan.special.token_count(batch.target_ids)), tf.float32)
        results = [
            d.gradients(plan.objective(plan.schedule_values, batch)) for d in plan.optimizer_steps
        ]
        shares = {"tokens": tokens}
        for _, logs in reversed(results):  # The first update's `loss` is the one shown.
            shares |= logs
        summed = sum_over_replicas(tf.stack([*shares.values()]))
        logs = dict(zip(shares, tf.unstack(summed), strict=True))
        for step, totals, (gradients, _) in zip(
            plan.optimizer_steps, plan.totals, results, strict=True
        ):
            if not totals:
                logs = step.apply(gradients) | logs
            for total, gradient in zip(totals, gradients, strict=False):
                total.assign_add(logs["tokens"] * gradient)
        return logs

    def make_train_function(self, force: bool = False) -> None:
        """Keras's own accumulation applies its update under a `cond`, which replicas cannot do."""
        if self.train_function is not None and not force:
            return
        strategy, parts = self.distribute_strategy, self._parts

        def on_replicas(function: Callable[..., Any], *arguments: Any) -> Any:
            if self._xla:
                function = tf.function(function, jit_compile=True, autograph=False)
            return strategy.experimental_local_results(strategy.run(function, arguments))[0]

        @tf.function(autograph=False)
        def take_part(iterator: Any) -> Logs:
            rate = tf.convert_to_tensor(self._plan.optimizer_steps[0].optimizer.learning_rate)
            return on_replicas(self.train_step, next(iterator)) | {"learning_rate": rate}

        finish = tf.function(functools.partial(on_replicas, self._apply_totals), autograph=False)

        def take_parts(iterator: Any) -> Logs:
            each = [take_part(iterator) for _ in range(parts)]
            tokens = tf.add_n([logs["tokens"] for logs in each])
            means = {n: sum(logs[n] * logs["tokens"] for logs in each) / tokens for n in each[0]}
            return means | finish(tokens) | {"tokens": tokens}

        def take_step(iterator: Any) -> Logs:
            logs = take_part(iterator) if parts == 1 else take_parts(iterator)
            if self._plan.average:
                self._plan.average.update()
            return logs

        self.train_function = take_step

    def _apply_totals(self, tokens: tf.Tensor) -> Logs:
        """Each part counts by its tokens, so cross-entropy's update is that of the whole batch."""
        logs: Logs = {}
        for step, totals in zip(self._plan.optimizer_steps, self._plan.totals, strict=True):
            logs = step.apply([total / tokens for total in totals]) | logs
            for total in totals:
                total.assign(tf.zeros_like(total))
        return logs

    def _maybe_symbolic_build(self, *args: Any, **kwargs: Any) -> None:
        """Nothing to build. Under a strategy, Keras would average the replicas' ids to do so."""


def _traced(phase: Phase) -> tuple[Any, ...]:
    """What a traced step holds of its phase. Tracing takes seconds, so it is kept if it can be."""
    return (
        list(phase.updates),
        phase.parts,
        phase.averaged,
        list(phase.schedule_values),
    )


def _replica_total(shape: Sequence[int]) -> tf.Variable:
    return tf.Variable(
        tf.zeros(shape),
        trainable=False,
        synchronization=tf.VariableSynchronization.ON_READ,
        aggregation=tf.VariableAggregation.SUM,
    )
