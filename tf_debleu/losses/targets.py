"""Reads what Keras hands to a loss or metric: references, padding and sentence weights.

Beside `B`, `T` and `V`, shapes use `R` references of `J` positions each.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from tf_debleu.errors import InputError
from tf_debleu.losses.checks import require


class Targets(NamedTuple):
    ids: tf.Tensor  # int32 [B, R, J]; 0 outside `token_mask`
    token_mask: tf.Tensor  # [B, R, J], the words and the end token
    word_mask: tf.Tensor  # [B, R, J], the words alone
    step_mask: tf.Tensor  # [B, T], the steps that may belong to the hypothesis
    weights: tf.Tensor  # [B]; 0 for a row of padding
    valid: tf.Tensor  # whether every check held


def read_targets(
    y_true: Any,
    y_pred: tf.Tensor,
    sample_weight: Any,
    *,
    pad_id: int | None,
    eos_id: int | None,
    own_length: bool,
) -> Targets:
    """Lines `y_true` up with `y_pred`, of which only the shape `[B, T, ...]` and mask are read.

    Args:
        own_length: whether the hypothesis ends by itself. Otherwise it has the steps where
            some reference has a word.
    """
    given = _as_references(tf.convert_to_tensor(y_true), y_pred)
    ids = tf.cast(given, tf.int32)
    size, steps, positions = tf.shape(y_pred)[0], tf.shape(y_pred)[1], tf.shape(ids)[2]
    valid = require(
        (tf.shape(ids)[0] == size) & ((positions == steps) | own_length),
        "y_true and y_pred differ in batch size or length. Give ids [B, T] or [B, R, T] for "
        "predictions [B, T, V], or set eos_id to let the lengths differ.",
    )
    if given.dtype.is_floating:
        valid &= require(
            tf.cast(ids, given.dtype) == given,
            "y_true holds fractions. Pass token ids first and predictions second.",
        )

    with tf.control_dependencies([valid]):  # Or a shape error could come before the clear one.
        ids = tf.identity(ids)
        step_mask, weights = _read_weights(y_pred, sample_weight)
    token_mask = tf.ones_like(ids, tf.bool) if pad_id is None else ids != pad_id
    if ids.shape[1] == 1:
        # A mask of y_true's own shape marks its padding too.
        fitted = tf.pad(step_mask, [[0, 0], [0, positions]])[:, None, :positions]
        token_mask &= fitted | (positions != steps)
    word_mask = token_mask
    if eos_id is not None:
        token_mask, word_mask = cut_at_end(ids, token_mask, eos_id)
    if not own_length:
        step_mask &= tf.reduce_any(word_mask, 1)

    real = tf.reduce_any(token_mask, [1, 2]) & tf.reduce_any(step_mask, 1)
    valid &= require(~(weights < 0), "sample_weight is negative. Give weights of 0 or more.")
    return Targets(
        ids=tf.where(token_mask, ids, 0),
        token_mask=token_mask,
        word_mask=word_mask,
        step_mask=step_mask & real[:, None],
        weights=tf.where(real, weights, 0.0),
        valid=valid,
    )


def cut_at_end(ids: tf.Tensor, mask: tf.Tensor, eos_id: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns `mask` up to the first end token: with it, and without it."""
    is_end = (ids == eos_id) & mask
    with_end = mask & (tf.cumsum(tf.cast(is_end, tf.int32), -1, exclusive=True) == 0)
    return with_end, with_end & ~is_end


def lengths(mask: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(mask, tf.float32), -1)


def _as_references(y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
    """Returns `[B, R, J]`, still in the caller's dtype."""
    if y_true.shape.rank == 3 and y_true.shape[2] == 1 and y_pred.shape[1] != 1:
        y_true = y_true[..., 0]  # Keras's sparse losses accept a last axis of one.
    dense = y_true.dtype.is_floating and y_true.shape.rank == 3 and y_true.shape == y_pred.shape
    if y_true.shape.rank not in (2, 3) or dense:
        raise InputError(
            f"y_true has shape {y_true.shape} and y_pred {y_pred.shape}. Pass token ids [B, T] "
            "or [B, R, T] first, not one-hot vectors, and predictions second."
        )
    if y_true.dtype in (tf.float16, tf.bfloat16):
        raise InputError(f"y_true is {y_true.dtype.name}, which rounds large ids. Pass integers.")
    return y_true[:, None] if y_true.shape.rank == 2 else y_true


def _read_weights(y_pred: tf.Tensor, sample_weight: Any) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the steps `[B, T]` that neither Keras's mask nor a zero hides, and weights `[B]`."""
    step_mask = tf.ones(tf.shape(y_pred)[:2], tf.bool)
    weights = tf.ones(tf.shape(y_pred)[:1])
    if (keras_mask := getattr(y_pred, "_keras_mask", None)) is not None:
        step_mask &= tf.cast(keras_mask, tf.bool)
    if sample_weight is None:
        return step_mask, weights
    given = tf.cast(sample_weight, tf.float32)
    if given.shape.rank == 2 and given.shape[1] == 1:
        given = given[:, 0]
    if given.shape.rank in (0, 1) and given.shape[:1].is_compatible_with(
        y_pred.shape[: given.shape.rank]
    ):
        return step_mask, weights * given
    if given.shape.is_compatible_with(y_pred.shape[:2]):
        return step_mask & (given != 0), weights
    raise InputError(
        f"sample_weight has shape {given.shape} but y_pred has {y_pred.shape}. "
        "Give [B] to weight sentences, or [B, T] with zeros on padding."
    )
