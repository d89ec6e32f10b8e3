"""Corpus BLEU as a Keras metric, computed on token ids inside the graph."""

import math
from typing import Any

import keras
from keras import ops

from tf_debleu.errors import InputError
from tf_debleu.losses import ngrams
from tf_debleu.losses.backends import Tensor, backend
from tf_debleu.losses.checks import as_dense_tensor, checked_max_order, dtype_of
from tf_debleu.losses.log_domain import as_float, log_of_mask
from tf_debleu.losses.targets import IGNORED_ID, cut_at_end, lengths, read_targets, without_padding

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
        eos_id: the end token, before which both sides are cut. With `None`, predictions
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
        targets = read_targets(
            y_true,
            y_pred,
            sample_weight,
            pad_id=self.pad_id,
            eos_id=self.eos_id,
            own_length=given_ids or self.eos_id is not None,
        )
        ids = ops.cast(y_pred, "int32") if given_ids else backend.argmax(y_pred)
        step_mask = targets.step_mask
        if given_ids:
            step_mask = without_padding(ids, step_mask & (ids >= 0), self.pad_id, self.eos_id)
        if self.eos_id is not None:
            _, step_mask = cut_at_end(ids, step_mask, self.eos_id)

        table = log_of_mask(ids[:, :, None] == ngrams.ids_to_score(targets, None)[:, None])
        comparison = ngrams.compare(targets._replace(step_mask=step_mask), table, None)
        orders = list(ngrams.ngrams(comparison, self.max_order))
        counts = [ops.round(ops.exp(ngrams.log_clipped_counts(order))) for order in orders]
        counts += [lengths(order.step_mask) for order in orders]
        counts.append(
            ngrams.of_reference(lengths(targets.word_mask), ngrams.closest_reference(comparison))
        )
        weights = targets.weights
        rows = [*(weights * count for count in counts), weights, as_float(weights > 0)]
        return ops.where(targets.valid, ops.sum(ops.stack(rows), 1), math.nan)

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
