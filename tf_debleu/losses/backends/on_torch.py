"""PyTorch. Each process scores its own batch.

The losses pass `keras.ops` a zero as `0`, never as `0.0`: Keras asks NumPy for the sign of a float
zero, and `torch.compile` cannot trace that.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import keras
import torch
from keras.src.backend.common.symbolic_scope import in_symbolic_scope
from torch._functorch.pyfunctorch import VmapInterpreter, retrieve_all_functorch_interpreters

from tf_debleu.losses.backends.portable import LOWEST_FLOAT, Backend, Tensor, divided


class TorchBackend(Backend):
    def __init__(self) -> None:
        # Each scope leaves state behind at its first use, and a compiled loss would recompile.
        with keras.device("cpu"), keras.name_scope("sequence_loss"):
            pass

    def entry_point(self, method: Callable) -> Callable:
        @functools.wraps(method)
        def on_device(self: Any, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
            if not torch.is_tensor(y_pred):
                return method(self, y_true, y_pred, sample_weight)
            # Without this, Keras would move y_pred to its default device.
            with keras.device(str(y_pred.device)):
                return method(self, y_true, y_pred, sample_weight)

        return on_device

    def as_size(self, count: Tensor) -> int | None:
        return int(count) if _has_values(count) else None

    # Keras's own forms of the next three would have `torch.compile` start again for every batch.
    def pad(self, tensor: Tensor, widths: list[list[int]], value: int = 0) -> Tensor:
        return torch.nn.functional.pad(
            tensor, [n for pair in widths[::-1] for n in pair], value=value
        )

    def slice(self, tensor: Tensor, starts: list[int], sizes: list[int]) -> Tensor:
        return tensor[tuple(slice(i, i + size) for i, size in zip(starts, sizes, strict=True))]

    def probs_at(self, probs: Tensor, ids: Tensor) -> Tensor:
        return probs.gather(2, ids.long()[:, None].expand(-1, probs.shape[1], -1)).float()

    def log_softmax_at(
        self, logits: Tensor, ids: Tensor, step_mask: Tensor, temperatures: list[float]
    ) -> list[Tensor]:
        if torch.compiler.is_compiling() or retrieve_all_functorch_interpreters():
            # The compiler fuses the plain operations, and `torch.func` can transform them.
            return super().log_softmax_at(logits, ids, step_mask, temperatures)
        places = ids.long()[:, None].expand(-1, logits.shape[1], -1)
        return list(_LogSoftmaxAt.apply(logits, places, step_mask, temperatures))

    def maximum(self, first: Tensor, second: Tensor) -> Tensor:
        return torch.where(first < second, second, first)

    def scan(self, advance: Callable, state: tuple, inputs: Tensor) -> tuple:
        """`keras.ops.scan` indexes `inputs`, and each index has a gradient of their whole size."""
        _, *states = itertools.accumulate(inputs.unbind(), advance, initial=state)
        return tuple(map(torch.stack, zip(*states, strict=True)))

    def check(self, holds: Tensor, message: str) -> Tensor:
        return super().check(holds, message) if _has_values(holds) else holds


def _has_values(tensor: Tensor) -> bool:
    """Whether Python may read `tensor`. In compiled code that would wait for the device."""
    # `fit` first builds the loss on tensors with no values, or with made-up ones.
    if torch.compiler.is_compiling() or tensor.is_meta or in_symbolic_scope():
        return False
    return not any(isinstance(x, VmapInterpreter) for x in retrieve_all_functorch_interpreters())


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
