"""A few log-probabilities of each token, with only a chunk of the tokens' logits in memory.

The backward pass computes each chunk's logits again. Both passes are custom operators, so that
`torch.compile` neither unrolls their loops nor keeps the logits from one for the other.

Shapes use `N` tokens, `A` answers and `K` columns.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

# A chunk has a sixteenth of the tokens, within these bounds on its logits.
_CHUNKS, _FEWEST_LOGITS, _MOST_LOGITS = 16, 2**20, 2**26


def log_probs_at(
    hidden: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    ids: Tensor,
    answers: Tensor,
    labels: Tensor,
    *,
    temperature: float,
    smoothing: float,
    softcap: float,
) -> tuple[Tensor, Tensor]:
    """Returns float32 `log_softmax(logits / temperature)` `[N, K]`, and cross-entropies `[N]`.

    Args:
        hidden: `[N, D]`, or the logits `[N, V]` if `weight` is `None`.
        ids: `[A, K]`, the columns to read for each answer.
        answers: `[N]`, each token's row of `ids`.
        softcap: unless it is 0, the logits are `softcap * tanh(logits / softcap)`.
    """
    device = hidden.device.type
    if weight is not None:
        autocast = torch.is_autocast_enabled(device)
        hidden = hidden.to(torch.get_autocast_dtype(device) if autocast else weight.dtype)
    settings = (temperature, smoothing, softcap)
    return _LogProbsAt.apply(hidden, weight, bias, ids, answers, labels, *settings)


class _LogProbsAt(torch.autograd.Function):
    """An operator's own `register_autograd` would not work under `torch.func`."""

    @staticmethod
    def forward(
        hidden: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        ids: Tensor,
        answers: Tensor,
        labels: Tensor,
        temperature: float,
        smoothing: float,
        softcap: float,
    ) -> tuple[Tensor, Tensor]:
        return _forward(hidden, weight, bias, ids, answers, labels, temperature, smoothing, softcap)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple, output: tuple) -> None:
        ctx.save_for_backward(*inputs[:6])
        ctx.settings = inputs[6:]

    @staticmethod
    def backward(ctx: Any, by_table: Tensor, by_costs: Tensor) -> tuple:
        needed = list(ctx.needs_input_grad[:3])
        with torch.no_grad():
            gradients = _backward(by_table, by_costs, needed, *ctx.saved_tensors, *ctx.settings)
        return *(g if n else None for g, n in zip(gradients, needed, strict=True)), *[None] * 6


def _chunks(
    hidden: Tensor, weight: Tensor | None, bias: Tensor | None, softcap: float
) -> Iterator[tuple[slice, Tensor, Tensor]]:
    """Yields each chunk's rows, its float32 logits and a spare buffer. Both may be overwritten."""
    tokens, words = len(hidden), hidden.shape[1] if weight is None else len(weight)
    # Each chunk reads the whole matrix, and for a few tokens that takes longer than the product.
    fewest = _FEWEST_LOGITS if weight is None else max(_FEWEST_LOGITS, weight.numel() // 4)
    size = min(max(tokens * words // _CHUNKS, fewest), _MOST_LOGITS) // words + 1
    buffers = hidden.new_empty((2, min(size, tokens), words), dtype=torch.float32)
    for start in range(0, tokens, size):
        rows = slice(start, start + size)
        logits, spare = buffers[:, : tokens - start]
        if weight is None:
            logits.copy_(hidden[rows])
        elif hidden.dtype == torch.float32:
            torch.mm(hidden[rows], weight.T, out=logits)
        else:
            logits.copy_(hidden[rows] @ weight.T)
        if bias is not None:
            logits.add_(bias)
        if softcap:
            logits.div_(softcap).tanh_().mul_(softcap)
        yield rows, logits, spare


@torch.library.custom_op("tf_debleu::log_probs_at", mutates_args=())
def _forward(
    hidden: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    ids: Tensor,
    answers: Tensor,
    labels: Tensor,
    temperature: float,
    smoothing: float,
    softcap: float,
) -> tuple[Tensor, Tensor]:
    table, costs = _empty_outputs(hidden, weight, bias, ids)
    matrix = None if weight is None else weight.to(hidden.dtype)
    for rows, logits, log_probs in _chunks(hidden, matrix, bias, softcap):
        torch.log_softmax(logits, 1, out=log_probs)
        costs[rows] = (smoothing - 1) * log_probs.gather(1, labels[rows, None])[:, 0]
        if smoothing:
            costs[rows] -= smoothing * log_probs.mean(1)
        torch.log_softmax(logits.mul_(1 / temperature), 1, out=log_probs)
        table[rows] = log_probs.gather(1, ids[answers[rows]])
    return table, costs


@torch.library.custom_op("tf_debleu::log_probs_at_backward", mutates_args=())
def _backward(
    by_table: Tensor,
    by_costs: Tensor,
    needed: list[bool],
    hidden: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    ids: Tensor,
    answers: Tensor,
    labels: Tensor,
    temperature: float,
    smoothing: float,
    softcap: float,
) -> list[Tensor]:
    """The gradients for `hidden`, `weight` and `bias`. One that is not `needed` is empty."""
    gradients = _empty_gradients(by_table, by_costs, needed, hidden, weight, bias)
    # Half precision would lose the later chunks' part of a sum.
    by_hidden, by_weight, by_bias = gradients[0], *(g.float().zero_() for g in gradients[1:])
    matrix = None if weight is None else weight.to(hidden.dtype)
    for rows, logits, by_logits in _chunks(hidden, matrix, bias, softcap):
        slopes = logits.div(softcap).square_().neg_().add_(1) if softcap else None
        by_cost, by_columns = by_costs[rows, None], by_table[rows] / temperature
        torch.softmax(logits, 1, out=by_logits).mul_(by_cost)
        by_logits.scatter_add_(1, labels[rows, None], (smoothing - 1) * by_cost)
        if smoothing:
            by_logits.sub_(smoothing / logits.shape[1] * by_cost)
        sharpened = torch.softmax(logits.mul_(1 / temperature), 1, out=logits)
        by_logits.addcmul_(sharpened, by_columns.sum(1, keepdim=True), value=-1)
        by_logits.scatter_add_(1, ids[answers[rows]], by_columns)
        if slopes is not None:
            by_logits.mul_(slopes)

        if needed[2]:
            by_bias += by_logits.sum(0)
        rounded = by_logits.to(hidden.dtype)
        if needed[0]:
            by_hidden[rows] = rounded if matrix is None else rounded @ matrix
        if needed[1] and hidden.dtype == torch.float32:
            by_weight.addmm_(rounded.T, hidden[rows])
        elif needed[1]:
            by_weight += rounded.T @ hidden[rows]
    return [by_hidden, by_weight.to(gradients[1].dtype), by_bias.to(gradients[2].dtype)]


@_forward.register_fake
def _empty_outputs(hidden: Tensor, weight: Any, bias: Any, ids: Tensor, *_: Any) -> tuple:
    shapes = [(hidden.shape[0], ids.shape[1]), (hidden.shape[0],)]
    return tuple(hidden.new_empty(shape, dtype=torch.float32) for shape in shapes)


@_backward.register_fake
def _empty_gradients(by_table: Tensor, by_costs: Tensor, needed: list[bool], *inputs: Any) -> list:
    pairs = zip(inputs[:3], needed, strict=True)
    return [x.new_empty(x.shape) if wanted else by_costs.new_empty(0) for x, wanted in pairs]
