"""PyTorch. Each process scores its own batch."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import keras
import torch
from keras.src.backend.common.symbolic_scope import in_symbolic_scope

from tf_debleu.losses.backends.portable import LOWEST_FLOAT, Backend, Tensor, divided


class TorchBackend(Backend):
    def entry_point(self, method: Callable) -> Callable:
        @functools.wraps(method)
        def on_device(self: Any, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
            if not torch.is_tensor(y_pred):
                return method(self, y_true, y_pred, sample_weight)
            # Without this, Keras would move y_pred to its default device.
            with keras.device(str(y_pred.device)):
                return method(self, y_true, y_pred, sample_weight)

        return on_device

    def log_softmax_at(
        self, logits: Tensor, ids: Tensor, step_mask: Tensor, temperatures: list[float]
    ) -> list[Tensor]:
        places = ids.long()[:, None].expand(-1, logits.shape[1], -1)
        return list(_LogSoftmaxAt.apply(logits, places, step_mask, temperatures))

    def maximum(self, first: Tensor, second: Tensor) -> Tensor:
        return torch.where(first < second, second, first)

    def scan(self, advance: Callable, state: tuple, inputs: Tensor) -> tuple:
        """`keras.ops.scan` indexes `inputs`, and each index has a gradient of their whole size."""
        _, *states = itertools.accumulate(inputs.unbind(), advance, initial=state)
        return tuple(map(torch.stack, zip(*states, strict=True)))

    def check(self, holds: Tensor, message: str) -> Tensor:
        # `fit` first builds the loss on tensors with no values, or with made-up ones.
        if holds.is_meta or in_symbolic_scope():
            return holds
        return super().check(holds, message)


class _LogSoftmaxAt(torch.autograd.Function):
    """Makes one tensor of the logits' size for each temperature, and one for the gradient."""

    @staticmethod
    def forward(
        ctx: Any, logits: Tensor, places: Tensor, step_mask: Tensor, temperatures: list[float]
    ) -> Tensor:
        largest = logits.amax(-1, keepdim=True).float().clamp(min=LOWEST_FLOAT)
        powers = logits.new_empty((len(temperatures), *logits.shape), dtype=torch.float32)
        for shifted, temperature in zip(powers, temperatures, strict=True):
            torch.sub(logits, largest, out=shifted)
            if temperature != 1:
                shifted.mul_(1 / temperature)
        sums = powers.exp_().sum(-1, keepdim=True).clamp(min=1)  # 0 if every logit is -inf.
        ctx.save_for_backward(powers, sums, places, step_mask)
        ctx.temperatures = temperatures
        chosen = logits.gather(2, places).float() - largest
        return torch.stack([divided(chosen, t) for t in temperatures]) - sums.log()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None, None]:
        powers, sums, places, step_mask = ctx.saved_tensors
        by_chosen = torch.stack(list(map(divided, upstream, ctx.temperatures)))
        factors = -by_chosen.sum(-1, keepdim=True) / sums
        gradient = powers[0] * factors[0]
        for exponentials, factor in zip(powers[1:], factors[1:], strict=True):
            gradient.addcmul_(exponentials, factor)
        gradient[torch.where(~step_mask)] = 0  # Indexing touches only the padded steps.
        return gradient.scatter_add_(2, places, by_chosen.sum(0)), None, None, None
