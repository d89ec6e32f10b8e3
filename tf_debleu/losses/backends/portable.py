"""The operations that some backend overrides, each written with `keras.ops`."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from keras import ops

from tf_debleu.errors import InputError

Tensor: TypeAlias = Any  # Of TensorFlow, JAX or PyTorch.
Size: TypeAlias = Any  # An int, or in a TensorFlow graph a scalar tensor.
LOWEST_FLOAT = float(np.finfo(np.float32).min)


def divided(logits: Tensor, temperature: float) -> Tensor:
    """Skips the pass over `logits` at temperature 1."""
    return logits if temperature == 1 else logits * (1 / temperature)


class Backend:
    def entry_point(self, method: Callable) -> Callable:
        """Decorates a method `(self, y_true, y_pred, sample_weight)` that users call."""
        return method

    def as_size(self, count: Tensor) -> Size | None:
        """A size of at least the scalar `count`, or `None` where no shape may depend on a value."""
        return int(count)

    def can_switch(self) -> bool:
        """Whether compiled code can call `switch` here."""
        return False

    def switch(self, index: Tensor, branches: list[Callable], outputs: Tensor, rest: Any) -> Tensor:
        """Returns `branches[index](outputs, rest)`: a scalar with a gradient, for float `outputs`.

        The branch takes that gradient itself. Automatic differentiation would fill the saved
        tensors of every other branch with zeros, which costs as much as the widest.
        """
        raise NotImplementedError

    def take_steps(self, outputs: Tensor, places: Tensor) -> Tensor:
        """Returns `outputs[b, places[b, w]]`. As many places as steps must be in order."""
        if places.shape[1] == outputs.shape[1]:
            return outputs
        return outputs[ops.arange(places.shape[0])[:, None], places]

    def pad(self, tensor: Tensor, widths: list[list[Size]], value: int = 0) -> Tensor:
        return ops.pad(tensor, widths, constant_values=value)

    def slice(self, tensor: Tensor, starts: list[Size], sizes: list[Size]) -> Tensor:
        """In TensorFlow this has a gradient ten times cheaper than that of indexing."""
        return ops.slice(tensor, starts, sizes)

    def probs_at(self, probs: Tensor, ids: Tensor) -> Tensor:
        """Returns float32 `probs[b, t, ids[b, k]]`, `[B, T, K]`."""
        return ops.cast(ops.take_along_axis(probs, ids[:, None], 2), "float32")

    def log_softmax_at(
        self, logits: Tensor, ids: Tensor, step_mask: Tensor, temperatures: list[float]
    ) -> list[Tensor]:
        """Returns float32 `log_softmax(logits / temperature)[b, t, ids[b, k]]` for each one.

        A step whose logits are all -inf gives -inf. A step outside `step_mask` may hold anything,
        even NaN. Neither gets a gradient, so long as the caller passes none back for it.
        """
        chosen = self.probs_at(logits, ids)
        logits = ops.where(step_mask[..., None], ops.cast(logits, "float32"), 0)
        largest = ops.maximum(ops.amax(ops.stop_gradient(logits), -1, True), LOWEST_FLOAT)
        tables = []
        for temperature in temperatures:
            normaliser = ops.sum(ops.exp(divided(logits - largest, temperature)), -1, True)
            log_normaliser = ops.log(ops.where(normaliser == 0, 1.0, normaliser))
            tables.append(divided(chosen - largest, temperature) - log_normaliser)
        return tables

    def argmax(self, scores: Tensor) -> Tensor:
        """Int32, over the last axis."""
        return ops.argmax(scores, -1)

    def maximum(self, first: Tensor, second: Tensor) -> Tensor:
        """`ops.maximum`, but a tie's gradient goes to `first`. JAX and PyTorch would halve it."""
        return ops.where(first < second, second, first)

    def scan(self, advance: Callable, state: tuple, inputs: Tensor) -> tuple:
        """Runs `state = advance(state, row)` for each row of `inputs`, and stacks the states."""
        return ops.scan(lambda state, row: (advance(state, row),) * 2, state, inputs)[1]

    def check(self, holds: Tensor, message: str) -> Tensor:
        """Returns the scalar `holds`. If it is false, raises or warns with `message`."""
        if not holds:
            raise InputError(message)
        return holds

    def after(self, checked: Tensor | bool) -> contextlib.AbstractContextManager:
        """A context whose operations wait for the checks that produced `checked`."""
        return contextlib.nullcontext()

    def warn_if_unchecked(self, probs: Tensor, message: str) -> None:
        """Warns if `check` cannot report a failure here and no softmax produced `probs`."""

    def replica_count(self) -> int:
        """How many replicas make this call together, each with a part of the batch."""
        return 1

    def from_every_replica(self, value: Tensor) -> Tensor:
        """Stacks the replicas' values. Only this replica's has a gradient, so backward is local."""
        return value[None]
