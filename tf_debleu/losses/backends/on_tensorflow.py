"""TensorFlow: eager, in a graph, under XLA and under a distribution strategy.

Both gathers' gradients are written out. The automatic one of a batched gather transposes
`[B, T, V]` twice, and that of a log-softmax makes three more tensors of that size.
"""

import contextlib
import functools
import warnings
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from keras import ops

from tf_debleu.losses.backends.portable import LOWEST_FLOAT, Backend, divided
from tf_debleu.tensors.graphs import under_xla

_Gradient = Callable[..., tf.Tensor]
_Scatter = Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]

_OPS_THAT_KEEP_VALUES = {"Cast", "EnsureShape", "Identity", "Reshape", "StridedSlice", "Transpose"}
_MARKER_NAME = "known_probabilities"


def known_probabilities(probs: tf.Tensor) -> tf.Tensor:
    """Marks `probs` as probabilities, so that under XLA no loss warns that they may be logits."""
    return tf.identity(probs, _MARKER_NAME)


class TensorFlowBackend(Backend):
    def entry_point(self, method: Callable) -> Callable:
        # AutoGraph is not needed, since no Python branch of a loss depends on a tensor.
        return tf.autograph.experimental.do_not_convert(method)

    def as_size(self, count: tf.Tensor) -> int | tf.Tensor | None:
        if tf.executing_eagerly():
            return int(count)
        return None if under_xla() else count

    def can_switch(self) -> bool:
        return self.replica_count() == 1  # Replicas cannot pool their counts inside a branch.

    def switch(
        self, index: tf.Tensor, branches: list[Callable], outputs: tf.Tensor, rest: Any
    ) -> tf.Tensor:
        if not outputs.dtype.is_floating:
            return tf.switch_case(index, [functools.partial(b, outputs, rest) for b in branches])

        def taped(branch: Callable, outputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            with tf.GradientTape() as tape:
                tape.watch(outputs)
                value = branch(outputs, rest)
            return value, tape.gradient(value, outputs)

        @tf.custom_gradient
        def chosen(outputs: tf.Tensor) -> tuple[tf.Tensor, _Gradient]:
            both = [functools.partial(taped, branch, outputs) for branch in branches]
            value, gradient = tf.switch_case(index, both)
            return value, lambda upstream: tf.cast(upstream, gradient.dtype) * gradient

        return chosen(outputs)

    def take_steps(self, outputs: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
        if not outputs.dtype.is_floating:
            return tf.gather(outputs, places, batch_dims=1)
        (size, steps, _), width = ops.shape(outputs), ops.shape(places)[1]
        rows = tf.broadcast_to(tf.range(size)[:, None], tf.shape(places))
        pairs = tf.stack([rows, places], 2)

        def unless_whole(change: Callable, value: tf.Tensor) -> tf.Tensor:
            return tf.__internal__.smart_cond.smart_cond(
                width == steps, lambda: value, lambda: change(value)
            )

        @tf.custom_gradient
        def gather(outputs: tf.Tensor) -> tuple[tf.Tensor, _Gradient]:
            scatter = functools.partial(tf.scatter_nd, pairs, shape=tf.shape(outputs))
            taken = unless_whole(lambda whole: tf.gather_nd(whole, pairs), outputs)
            return taken, lambda upstream: unless_whole(scatter, upstream)

        return gather(outputs)

    def probs_at(self, probs: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        scatter = _choose_scatter()

        @tf.custom_gradient
        def gather(probs: tf.Tensor) -> tuple[tf.Tensor, _Gradient]:
            shape, dtype = tf.shape(probs, tf.int64), probs.dtype

            def gradient(upstream: tf.Tensor) -> tf.Tensor:
                return tf.cast(_add_at(tf.zeros(shape), ids, upstream, scatter), dtype)

            return tf.cast(tf.gather(probs, ids, axis=2, batch_dims=1), tf.float32), gradient

        return gather(probs)

    def log_softmax_at(
        self, logits: tf.Tensor, ids: tf.Tensor, step_mask: tf.Tensor, temperatures: list[float]
    ) -> list[tf.Tensor]:
        """A `[B, T, V]` buffer holds each temperature's exponentials, then its gradient."""
        scatter = _choose_scatter()

        @tf.custom_gradient
        def gather(logits: tf.Tensor) -> tuple[list[tf.Tensor], _Gradient]:
            largest = tf.maximum(tf.reduce_max(logits, -1, keepdims=True), LOWEST_FLOAT)
            shifted = logits - largest
            powers = [tf.exp(divided(shifted, t)) for t in temperatures]
            # [B, T, 1]. A sum is below 1 only if every logit is -inf.
            sums = [tf.maximum(tf.reduce_sum(x, -1, keepdims=True), 1.0) for x in powers]

            def gradient(*upstreams: tf.Tensor) -> tf.Tensor:
                by_chosen, parts = list(map(divided, upstreams, temperatures)), []
                for upstream, exponentials, total in zip(by_chosen, powers, sums, strict=True):
                    factor = -tf.reduce_sum(upstream, -1, keepdims=True) / total
                    factor = tf.where(step_mask[..., None], factor, 0.0)
                    parts.append(tf.math.multiply_no_nan(exponentials, factor))
                return _add_at(tf.add_n(parts), ids, tf.add_n(by_chosen), scatter)

            chosen = tf.gather(logits, ids, axis=2, batch_dims=1) - largest
            pairs = zip(temperatures, sums, strict=True)
            return [divided(chosen, t) - tf.math.log(total) for t, total in pairs], gradient

        return gather(tf.cast(logits, tf.float32))

    def argmax(self, scores: tf.Tensor) -> tf.Tensor:
        """`keras.ops.argmax` first makes several passes over `scores`, to handle negative zeros."""
        return tf.argmax(scores, -1, tf.int32)

    def maximum(self, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
        return tf.maximum(first, second)

    def scan(self, advance: Callable, state: tuple, inputs: tf.Tensor) -> tuple:
        """XLA cannot compile the gradient of `keras.ops.scan`, whose loop has no stated bound."""

        def same_shapes(last: tuple, row: tf.Tensor) -> tuple:
            return tuple(map(tf.ensure_shape, advance(last, row), (part.shape for part in last)))

        return tf.scan(same_shapes, inputs, state)

    def check(self, holds: tf.Tensor, message: str) -> tf.Tensor:
        """A graph raises `tf.errors.InvalidArgumentError` when it runs. XLA drops the assertion."""
        if tf.executing_eagerly():
            return super().check(holds, message)
        with tf.control_dependencies([tf.raw_ops.Assert(condition=holds, data=[message])]):
            return tf.identity(holds)

    def after(self, checked: tf.Tensor | bool) -> contextlib.AbstractContextManager:
        return tf.control_dependencies([checked] if tf.is_tensor(checked) else [])

    def warn_if_unchecked(self, probs: tf.Tensor, message: str) -> None:
        if not tf.is_symbolic_tensor(probs) or not under_xla():
            return
        while probs.op.type in _OPS_THAT_KEEP_VALUES:
            if _MARKER_NAME in probs.op.name:
                return
            probs = probs.op.inputs[0]
        if probs.op.type != "Softmax":
            warnings.warn(message, RuntimeWarning, stacklevel=1)

    def replica_count(self) -> int:
        # Under a strategy, `fit` first calls the loss outside any replica, to build it.
        context = tf.distribute.get_replica_context()
        return 1 if context is None else context.num_replicas_in_sync

    def from_every_replica(self, value: tf.Tensor) -> tf.Tensor:
        if self.replica_count() == 1:
            return value[None]
        context = tf.distribute.get_replica_context()
        mine = tf.one_hot(context.replica_id_in_sync_group, context.num_replicas_in_sync)
        rows = tf.reshape(mine, [-1] + [1] * value.shape.rank) * value
        constant = tf.stop_gradient(rows)
        return tf.stop_gradient(context.all_reduce("SUM", constant)) + (rows - constant)


def _choose_scatter() -> _Scatter:
    """Call this in the forward pass: the gradient of an XLA function may be traced outside it."""
    if under_xla():
        return tf.tensor_scatter_nd_add
    # Outside XLA that op copies its input. This one does not, but has no XLA kernel.
    return lambda flat, places, updates: tf.raw_ops.ScatterNdNonAliasingAdd(
        input=flat, indices=places, updates=updates
    )


def _add_at(dense: tf.Tensor, ids: tf.Tensor, updates: tf.Tensor, scatter: _Scatter) -> tf.Tensor:
    """Adds `updates[b, t, k]` to `dense[b, t, ids[b, k]]`."""
    shape = tf.shape(dense, tf.int64)
    row_starts = tf.reshape(tf.range(shape[0] * shape[1]) * shape[2], [shape[0], shape[1], 1])
    places = row_starts + tf.cast(ids, tf.int64)[:, None]  # [B, T, K]
    flat = scatter(tf.reshape(dense, [-1]), tf.reshape(places, [-1, 1]), tf.reshape(updates, [-1]))
    return tf.ensure_shape(tf.reshape(flat, shape), dense.shape)
