"""The one-pass recipe as a function of hidden states and the output matrix."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from tf_debleu.errors import InputError
from tf_debleu.hf.chunks import log_probs_at
from tf_debleu.hf.counts import ngram_counts, read_tokens

_LOG_EPSILON = math.log(1e-9)  # As in `DEBLEULoss`.


class Counts(NamedTuple):
    """All that the loss needs of a batch. Those of several batches can be pooled."""

    log_matches: Tensor  # of each order
    ngrams: Tensor  # of each order, so the first is the number of labels
    cost: Tensor  # [1]: the summed cross-entropy

    @classmethod
    def pooled(cls, rows: Tensor) -> "Counts":
        """From a row of `torch.cat(counts)` for each batch."""
        log_matches, ngrams, costs = rows.split(rows.shape[1] // 2, 1)
        return cls(log_matches.logsumexp(0), ngrams.sum(0), costs.sum(0))


class LinearDEBLEULoss(torch.nn.Module):
    """DEBLEU and cross-entropy of `logits = hidden @ weight.T + bias`, which are never held whole.

        loss = cross_entropy_weight * CE - sum_n weights[n] * log p_n(softmax(logits / temperature))

    The precisions `p_n` are those of `DEBLEULoss`, pooled over the batch. Each answer has its
    labels' length, so the end token counts as a word and there is no brevity penalty.

    Args:
        weights: one for each order, unigrams first. With `[0]`, only cross-entropy counts.
        end_ids: the tokens after which a new answer starts. One also starts after -100.
        label_smoothing: of the cross-entropy.
    """

    def __init__(
        self,
        *,
        temperature: float = 0.5,
        cross_entropy_weight: float = 0.3,
        weights: Sequence[float] = (0.1, 0.3, 0.3, 0.3),
        end_ids: Sequence[int] = (),
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__()
        if not 0.01 <= temperature <= 100:
            raise InputError(f"temperature is {temperature}. Give a number from 0.01 to 100.")
        if not 0 <= cross_entropy_weight < math.inf:
            raise InputError(f"cross_entropy_weight is {cross_entropy_weight}. Give 0 or more.")
        if not len(weights) or not all(0 <= weight < math.inf for weight in weights):
            raise InputError(f"weights is {weights}. Give a weight of 0 or more for each order.")
        if not any(weights) and not cross_entropy_weight:
            raise InputError("weights and cross_entropy_weight are all 0. Raise one of them.")
        if not 0 <= label_smoothing < 1:
            raise InputError(f"label_smoothing is {label_smoothing}. Give 0 to below 1.")
        self.temperature = float(temperature)
        self.cross_entropy_weight = float(cross_entropy_weight)
        self.weights = tuple(map(float, weights))
        self.end_ids = tuple(map(int, end_ids))
        self.label_smoothing = float(label_smoothing)

    def forward(
        self,
        labels: Tensor,
        hidden: Tensor,
        weight: Tensor | None,
        bias: Tensor | None = None,
        *,
        references: Tensor | None = None,
        softcap: float = 0.0,
    ) -> Tensor:
        """Returns a float32 scalar. Compiled code cannot raise, so there a bad id gives NaN.

        Args:
            labels: `[B, T]`, the id that each step should predict, or -100.
            hidden: `[B, T, D]`, or the logits `[B, T, V]` if `weight` is `None`.
            weight: `[V, D]`, as in `torch.nn.Linear`.
            references: `[B, R, J]`, padded with -100: more references for a row's last answer.
            softcap: unless it is 0, the logits are `softcap * tanh(logits / softcap)`, as in Gemma.
        """
        counts = self.count(labels, hidden, weight, bias, references=references, softcap=softcap)
        return self.score(counts)

    def count(
        self,
        labels: Tensor,
        hidden: Tensor,
        weight: Tensor | None,
        bias: Tensor | None = None,
        *,
        references: Tensor | None = None,
        softcap: float = 0.0,
    ) -> Counts:
        """The first half of a call."""
        _check_shapes(labels, hidden, weight, references)
        references = None if references is None else references.to(hidden.device).long()
        tokens, kept = read_tokens(labels.to(hidden.device).long(), references, self.end_ids)
        words = hidden.shape[2] if weight is None else weight.shape[0]
        ids = tokens.ids.clamp(0, words - 1)
        valid = (ids == tokens.ids).all()
        if not torch.compiler.is_compiling() and not valid:
            raise InputError(
                f"A label is outside the vocabulary of {words} tokens. Mark padding with -100, "
                "and resize the model's embeddings after adding tokens."
            )
        hidden = hidden.flatten(0, 1)[kept]
        answers = tokens.answers[: hidden.shape[0]]
        table, costs = log_probs_at(
            torch.where(answers[:, None] > 0, hidden, 0),  # A masked step may hold anything.
            weight,
            bias,
            tokens.laid_out(ids).flatten(1),
            answers,
            ids[: hidden.shape[0]],
            temperature=self.temperature,
            smoothing=self.label_smoothing,
            softcap=float(softcap),
        )
        table = table.unflatten(1, tokens.shape[1:])
        cost = torch.where(answers > 0, costs, 0).sum(0, keepdim=True)
        counts = ngram_counts(table, tokens, len(self.weights))
        return Counts(*counts, torch.where(valid, cost, math.nan))

    def score(self, counts: Counts, pooled: Counts | None = None) -> Tensor:
        """The second half. With the `pooled` counts of several batches, this one among them, it
        has their loss as its value and this batch's part of their gradient."""
        log_matches, ngrams, cost = counts
        if pooled is not None:
            part = (log_matches - pooled.log_matches).exp()
            log_matches = pooled.log_matches + (part - part.detach())
            ngrams, cost = pooled.ngrams, pooled.cost + (cost - cost.detach())
        floors = _LOG_EPSILON * torch.ones_like(ngrams).cumsum(0)
        log_precisions = torch.logaddexp(log_matches - ngrams.clamp(min=1).log(), floors)
        log_precisions = torch.where(ngrams > 0, log_precisions, 0)
        log_bleu = sum(weight * log_precisions[n] for n, weight in enumerate(self.weights))
        return self.cross_entropy_weight * cost[0] / ngrams[0].clamp(min=1) - log_bleu


def _check_shapes(
    labels: Tensor, hidden: Tensor, weight: Tensor | None, references: Tensor | None
) -> None:
    fit = hidden.ndim == 3 and labels.shape == hidden.shape[:2] and labels.numel() > 0
    if not fit or labels.is_floating_point():
        raise InputError(
            f"labels has shape {tuple(labels.shape)} and hidden {tuple(hidden.shape)}. "
            "Pass integer labels [B, T] first, then hidden states [B, T, D]."
        )
    if weight is not None and weight.shape[1:] != hidden.shape[2:]:
        raise InputError(
            f"weight has shape {tuple(weight.shape)} and hidden {tuple(hidden.shape)}. "
            "Give the output matrix as [V, D]."
        )
    if references is not None and (references.ndim != 3 or references.shape[0] != labels.shape[0]):
        raise InputError(f"references has shape {tuple(references.shape)}. Give ids [B, R, J].")
