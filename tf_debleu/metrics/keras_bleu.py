"""Corpus BLEU as a Keras metric, computed on token ids inside the graph."""

import math
from typing import Any

import keras
from keras import ops

from tf_debleu.errors import InputError
from tf_debleu.losses import ngrams
from tf_debleu.losses.answers import previous, split_answers, with_reference_length
from tf_debleu.losses.backends import Tensor, backend
from tf_debleu.losses.checks import as_dense_tensor, checked_max_order, dtype_of
from tf_debleu.losses.log_domain import as_float, log_of_mask
from tf_debleu.losses.narrowing import score_answers
from tf_debleu.losses.targets import IGNORED_ID, Targets, count_so_far, read_rows, without_padding

# Float32 cannot count beyond 2^24, and JAX has no float64. So each count is kept in two parts: a
# multiple of this number, and the remainder.
_CARRY = 4096.0


@keras.saving.register_keras_serializable("tf_debleu")
class CorpusBLEU(keras.metrics.Metric):
    """sacrebleu's corpus BLEU, from 0 to 100, with ids for words and its default smoothing.

    `y_true` and `sample_weight` are as for `DEBLEULoss`. `y_pred` is either logits or
    probabilities `[B, T, V]`, of which each step's best word is scored, or integer ids `[B, T]`
    of any length. In `fit` the predictions are teacher-forced, so the score is not that of
    decoded text.

    Args:
        max_order: the longest n-gram.
        pad_id: the padding id, or `None`.
        eos_id: the end token, which ends an answer on both sides. With `None`, predictions
            `[B, T, V]` have the reference's length.
    """

    def __init__(
        self,
        max_order: int = 4,
        pad_id: int | None = 0,
        eos_id: int | None = None,
        name: str = "bleu",
    ) -> None:
        super().__init__(name=name, dtype="float32")
        self.max_order, self.pad_id, self.eos_id = checked_max_order(max_order), pad_id, eos_id
        self._direction = "up"  # Lets EarlyStopping and ModelCheckpoint work in mode="auto".
        self.counts = self.add_variable(
            (2, 2 * self.max_order + 3), "zeros", "float32", name="counts"
        )

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        counts = ops.convert_to_tensor(self.counts)
        rest = counts[1] + ops.convert_to_tensor(self._count(y_true, y_pred, sample_weight))
        carried = ops.floor(rest / _CARRY) * _CARRY
        self.counts.assign(ops.stack([counts[0] + carried, rest - carried]))

    @backend.entry_point
    def _count(self, y_true: Any, y_pred: Any, sample_weight: Any) -> Tensor:
        """Sums each order's matches, its n-grams, reference lengths, weights and sentences."""
        y_true, y_pred = as_dense_tensor(y_true, "y_true"), as_dense_tensor(y_pred, "y_pred")
        given_ids = len(y_pred.shape) == 2 and keras.backend.is_int_dtype(y_pred.dtype)
        given_scores = len(y_pred.shape) == 3 and keras.backend.is_float_dtype(y_pred.dtype)
        if not (given_ids or given_scores):
            raise InputError(
                f"y_pred is {dtype_of(y_pred)} of shape {tuple(y_pred.shape)}. "
                "Pass references first, then integer ids [B, T] or float scores [B, T, V]."
            )
        if dtype_of(y_true).startswith(("int", "float")):
            # A loss refuses ids outside its vocabulary. The metric reads negative ones as padding.
            y_true = ops.where(y_true < 0, IGNORED_ID, y_true)
        own_length = given_ids or self.eos_id is not None
        rows = read_rows(y_true, y_pred, sample_weight, own_length=own_length)
        if given_ids:
            ids = ops.cast(y_pred, "int32")
            targets = self._decoded(rows, ids)
        else:
            ids, targets = backend.argmax(y_pred), split_answers(rows, self.pad_id, self.eos_id)
        targets = targets if own_length else with_reference_length(targets)
        return ops.where(targets.valid, score_answers(self._count_answers, ids, targets), math.nan)

    def _decoded(self, rows: Targets, ids: Tensor) -> Targets:
        """The targets for decoded `ids`, which line up with them only if they are as long."""
        token_mask = without_padding(rows.ids, rows.token_mask, self.pad_id, self.eos_id)
        if self.eos_id is not None:
            token_mask = _without_filler(rows.ids, token_mask, self.eos_id)
        lined_up = ops.shape(ids)[1] == ops.shape(rows.ids)[2]
        rows = rows._replace(token_mask=token_mask)
        targets = split_answers(rows, self.pad_id, self.eos_id, lined_up)
        step_mask = without_padding(ids, targets.step_mask & (ids >= 0), self.pad_id, self.eos_id)
        step_ends = ops.zeros_like(step_mask)
        if self.eos_id is not None:
            # BART's decoder starts from the end token, and `generate` returns that too.
            step_mask &= (ids != self.eos_id) | previous(ops.ones_like(step_mask))
            step_ends = step_mask & (ids == self.eos_id)

        # Rows that do not line up are each split at their own end tokens.
        assert targets.answers is not None
        token_ends = targets.token_mask & ~targets.word_mask
        answers = targets.answers._replace(
            of_steps=ops.where(
                lined_up, targets.answers.of_steps, count_so_far(previous(step_ends))
            ),
            of_tokens=ops.where(
                lined_up, targets.answers.of_tokens, count_so_far(previous(token_ends))
            ),
        )
        return targets._replace(step_mask=step_mask, answers=answers)

    def _count_answers(self, ids: Tensor, targets: Targets) -> Tensor:
        table = log_of_mask(ids[:, :, None] == ngrams.ids_to_score(targets, self.eos_id)[:, None])
        comparison = ngrams.compare(targets, table, self.eos_id)
        orders = list(ngrams.ngrams(comparison, self.max_order))
        log_counts = [*map(ngrams.log_clipped_counts, orders), *(o.log_total for o in orders)]
        counts = [ops.round(ops.exp(log_count)) for log_count in log_counts]
        closest = ngrams.closest_reference(comparison)
        counts.append(ngrams.of_reference(ngrams.reference_lengths(targets), closest))
        weights = targets.weights
        rows = [*(weights * count for count in counts), weights, as_float(weights > 0)]
        return ops.sum(ops.stack(rows), 1)

    def result(self) -> Tensor:
        counts = ops.sum(ops.convert_to_tensor(self.counts), 0)
        matches, totals = counts[: self.max_order], counts[self.max_order : -3]
        reference_length, mean_weight = counts[-3], counts[-2] / counts[-1]
        # sacrebleu's smoothing: the k-th order with no match gets 2^-k, scaled by small weights.
        unmatched = as_float(matches == 0)
        smoothed = matches + unmatched * 0.5 ** ops.cumsum(unmatched) * ops.minimum(mean_weight, 1)
        log_brevity_penalty = ops.minimum(1 - reference_length / totals[0], 0)
        score = 100 * ops.exp(log_brevity_penalty + ops.mean(ops.log(smoothed / totals)))
        return as_float(ops.where((matches[0] == 0) | (totals[-1] == 0), 0.0, score))

    def get_config(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("name", "max_order", "pad_id", "eos_id")}


def _without_filler(ids: Tensor, mask: Tensor, eos_id: int) -> Tensor:
    """Clears what no decode could match: a first end token that words follow, and what follows the
    last end token if that is one id over and over, as padding of an unknown id is."""
    is_word = mask & (ids != eos_id)
    mask = mask & ~((count_so_far(is_word) == 0) & ops.any(is_word, -1, keepdims=True))
    ends = count_so_far(mask & ~is_word)
    tail = is_word & (ends > 0) & (ends == ends[..., -1:])
    first = ops.sum(ops.where(tail & (count_so_far(tail) == 1), ids, 0), -1, keepdims=True)
    return mask & ~(tail & ops.all(~tail | (ids == first), -1, keepdims=True))
