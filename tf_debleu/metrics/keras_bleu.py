"""Corpus BLEU as a Keras metric, computed on token ids inside the graph."""

import math
from typing import Any

import keras
import tensorflow as tf

from tf_debleu.errors import InputError
from tf_debleu.losses import ngrams
from tf_debleu.losses.log_domain import LOG_ZERO
from tf_debleu.losses.targets import cut_at_end, lengths, read_targets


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
        if max_order < 1:
            raise InputError(f"max_order is {max_order!r}. Give a whole number of 1 or more.")
        self.max_order, self.pad_id, self.eos_id = max_order, pad_id, eos_id
        self._direction = "up"  # Lets EarlyStopping and ModelCheckpoint work in mode="auto".
        # Matches and totals of each order, then the references' length. Float32 would stop
        # counting at 16 million.
        self.counts = self.add_variable((2 * max_order + 1,), "zeros", "float64", name="counts")

    @tf.autograph.experimental.do_not_convert
    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        y_pred = tf.convert_to_tensor(y_pred)
        given_ids = y_pred.shape.rank == 2 and y_pred.dtype.is_integer
        if not given_ids and not (y_pred.shape.rank == 3 and y_pred.dtype.is_floating):
            raise InputError(
                f"y_pred is {y_pred.dtype.name} of shape {y_pred.shape}. "
                "Pass references first, then integer ids [B, T] or float scores [B, T, V]."
            )
        targets = read_targets(
            y_true,
            y_pred,
            sample_weight,
            pad_id=self.pad_id,
            eos_id=self.eos_id,
            own_length=given_ids or self.eos_id is not None,
        )
        ids = tf.cast(y_pred if given_ids else tf.argmax(y_pred, -1), tf.int32)
        step_mask = targets.step_mask
        if self.eos_id is not None:
            _, step_mask = cut_at_end(ids, step_mask, self.eos_id)
        if given_ids and self.pad_id is not None:
            step_mask &= ids != self.pad_id

        equal = ids[:, :, None, None] == targets.ids[:, None]  # [B, T, R, J]
        comparison = ngrams.compare(
            targets._replace(step_mask=step_mask), tf.where(equal, 0.0, LOG_ZERO)
        )
        orders = list(ngrams.ngrams(comparison, self.max_order))
        counts = [tf.round(tf.exp(ngrams.log_clipped_counts(order))) for order in orders]
        counts += [lengths(order.step_mask) for order in orders]
        counts.append(
            ngrams.of_reference(lengths(targets.word_mask), ngrams.closest_reference(comparison))
        )
        summed = tf.reduce_sum(tf.stack(counts) * targets.weights, 1)
        self.counts.assign_add(tf.cast(tf.where(targets.valid, summed, math.nan), tf.float64))

    def result(self) -> tf.Tensor:
        counts = tf.convert_to_tensor(self.counts)
        matches, totals, reference_length = tf.split(counts, [self.max_order, self.max_order, 1])
        # The k-th order without a match gets 2^-k of one.
        unmatched = tf.cast(matches == 0, tf.float64)
        smoothed = matches + unmatched * 0.5 ** tf.cumsum(unmatched)
        log_brevity_penalty = tf.minimum(1 - reference_length[0] / totals[0], 0)
        score = 100 * tf.exp(log_brevity_penalty + tf.reduce_mean(tf.math.log(smoothed / totals)))
        return tf.where((matches[0] == 0) | (totals[-1] == 0), 0.0, tf.cast(score, tf.float32))

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "max_order": self.max_order,
            "pad_id": self.pad_id,
            "eos_id": self.eos_id,
        }
