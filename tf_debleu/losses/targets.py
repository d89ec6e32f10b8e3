"""Reads what Keras hands to a loss or metric: references, padding and sentence weights.

Beside `B`, `T` and `V`, shapes use `R` references of `J` positions each, and `A` answers: one for
each row, or `Answers.per_row` for each.
"""

from typing import Any, NamedTuple

import keras
from keras import ops

# Keras has no public way to read the mask of a JAX tensor, which cannot hold attributes.
from keras.src.backend.common.masking import get_keras_mask

from tf_debleu.errors import InputError
from tf_debleu.losses.backends import Size, Tensor, backend
from tf_debleu.losses.checks import as_dense_tensor, dtype_of, require
from tf_debleu.losses.log_domain import as_float

# The label that PyTorch and Hugging Face ignore. It is padding whatever `pad_id` is.
IGNORED_ID = -100


class Answers(NamedTuple):
    """Which of its row's answers each step and token belongs to, counted from 0."""

    of_steps: Tensor  # int32 [B, T]
    of_tokens: Tensor  # int32 [B, R, J]
    label_places: Tensor  # int32 [B, T]: where the first reference has the step's label, or -1
    per_row: Size | None = None  # No row has more. `score_answers` sets it.


class Targets(NamedTuple):
    ids: Tensor  # int32 [B, R, J]; 0 outside `token_mask`
    token_mask: Tensor  # [B, R, J], the words and the end tokens
    word_mask: Tensor  # [B, R, J], the words alone
    step_mask: Tensor  # [B, T], the steps that may belong to the hypothesis
    weights: Tensor  # [B], or [A] once `Answers.per_row` is set; 0 for padding
    valid: Tensor  # whether every check held
    answers: Answers | None = None  # `None`: each row is one answer

    def steps_by_answer(self, values: Tensor, fill: float = 0) -> Tensor:
        """From `[B, T]` or `[B, R, T]` to a row for each answer, with `fill` at others' steps."""
        if self.answers is None:
            return values
        numbers = self.answers.of_steps
        return self._by_answer(values, numbers[:, None] if len(values.shape) > 2 else numbers, fill)

    def tokens_by_answer(self, values: Tensor, fill: float = 0) -> Tensor:
        """From `[B, R, J]` to `[A, R, J]`, likewise."""
        if self.answers is None:
            return values
        return self._by_answer(values, self.answers.of_tokens, fill)

    def repeated(self, values: Tensor) -> Tensor:
        """Gives each answer its row's value: from `[B, ...]` to `[A, ...]`."""
        if self.answers is None:
            return values
        (size, *others), count = ops.shape(values), self.answers.per_row
        copies = ops.broadcast_to(values[:, None], [size, count, *others])
        return ops.reshape(copies, [size * count, *others])

    def summed_by_row(self, values: Tensor) -> Tensor:
        """From `[A, ...]` to `[B, ...]`."""
        if self.answers is None:
            return values
        shape = [ops.shape(self.ids)[0], self.answers.per_row, *ops.shape(values)[1:]]
        return ops.sum(ops.reshape(values, shape), 1)

    def within_answers(self, pairs: Tensor) -> Tensor:
        """Clears a mask `[B, T, R, J]` where the step and the token are of different answers."""
        if self.answers is None:
            return pairs
        _, steps, _, positions = ops.shape(pairs)
        of_steps, of_tokens = self.answers.of_steps, self.answers.of_tokens
        return pairs & (of_steps[:, :steps, None, None] == of_tokens[:, None, :, :positions])

    def _by_answer(self, values: Tensor, numbers: Tensor, fill: float) -> Tensor:
        """`values` may be shorter than `numbers`: an n-gram belongs where it starts."""
        assert self.answers is not None
        (size, *others), count = ops.shape(values), self.answers.per_row
        each = ops.reshape(ops.arange(count, dtype="int32"), [count] + [1] * len(others))
        own, values = numbers[:, None, ..., : others[-1]] == each, values[:, None]
        spread = own & values if dtype_of(values) == "bool" else ops.where(own, values, fill)
        return ops.reshape(spread, [size * count, *others])


def read_targets(
    y_true: Any, y_pred: Tensor, sample_weight: Any, *, pad_id: int | None, eos_id: int | None
) -> Targets:
    """For rows that are known to hold one answer each, and a hypothesis of its own length."""
    rows = read_rows(y_true, y_pred, sample_weight, own_length=True)
    token_mask = word_mask = without_padding(rows.ids, rows.token_mask, pad_id, eos_id)
    if eos_id is not None:
        token_mask, word_mask = cut_at_end(rows.ids, token_mask, eos_id)
    step_mask = rows.step_mask & ~resized(skipped_positions(token_mask), ops.shape(y_pred)[1])
    return without_empty_rows(
        rows._replace(token_mask=token_mask, word_mask=word_mask, step_mask=step_mask)
    )


def read_rows(y_true: Any, y_pred: Tensor, sample_weight: Any, *, own_length: bool) -> Targets:
    """Lines `y_true` up with `y_pred`, of which only the shape `[B, T, ...]` and mask are read.

    The ids are left as given, and the masks do not know the padding id or the end token yet.

    Args:
        own_length: whether the hypothesis ends by itself, so that the lengths may differ.
    """
    ids, valid = _read_references(y_true, y_pred)
    (size, steps, *_), (rows, _, positions) = ops.shape(y_pred), ops.shape(ids)
    with backend.after(valid):
        valid &= require(
            rows == size if own_length else (rows == size) & (positions == steps),
            "y_true and y_pred differ in batch size or length. Give ids [B, T] or [B, R, T] for "
            "predictions [B, T, V], or set eos_id to let the lengths differ.",
        )
    with backend.after(valid):  # Our message must come before any shape error that these raise.
        step_mask, weights, valid_weights = _read_weights(y_pred, sample_weight)
        token_mask = ids != IGNORED_ID

    if ids.shape[1] == 1:
        # If the step mask has y_true's shape, it marks y_true's padding too.
        token_mask &= resized(step_mask, positions)[:, None] | (positions != steps)
    return Targets(ids, token_mask, token_mask, step_mask, weights, valid & valid_weights)


def without_empty_rows(targets: Targets) -> Targets:
    """Makes padding of each row that has no token or no step."""
    real = ops.any(targets.token_mask, (1, 2)) & ops.any(targets.step_mask, 1)
    return targets._replace(
        ids=ops.where(targets.token_mask, targets.ids, 0),
        step_mask=targets.step_mask & real[:, None],
        weights=ops.where(real, targets.weights, 0),
    )


def without_padding(ids: Tensor, mask: Tensor, pad_id: int | None, eos_id: int | None) -> Tensor:
    """Clears `mask` on padding. If `pad_id` is also `eos_id`, only on padding before any word."""
    if pad_id is None:
        return mask
    is_token = mask & (ids != pad_id)
    return mask & (count_so_far(is_token) > 0) if pad_id == eos_id else is_token


def cut_at_end(ids: Tensor, mask: Tensor, eos_id: int) -> tuple[Tensor, Tensor]:
    """Returns `mask` up to the first end token: with it, and without it."""
    is_end = (ids == eos_id) & mask
    ends = count_so_far(is_end)
    words = mask & (ends == 0)
    return words | (is_end & (ends == 1)), words


def lengths(mask: Tensor) -> Tensor:
    return ops.sum(as_float(mask), -1)


def count_so_far(mask: Tensor) -> Tensor:
    return ops.cumsum(ops.cast(mask, "int32"), -1)


def resized(mask: Tensor, width: Tensor) -> Tensor:
    """Cuts `[B, N]` to `[B, width]`, or fills it with False."""
    return ops.concatenate([mask, ops.zeros((ops.shape(mask)[0], width), "bool")], 1)[:, :width]


def skipped_positions(token_mask: Tensor) -> Tensor:
    """`[B, J]`: padding that a token follows, such as a prompt's labels or left padding."""
    has_token = ops.any(token_mask, 1)
    return ~has_token & (as_float(count_so_far(has_token)) < lengths(has_token)[:, None])


def _read_references(y_true: Any, y_pred: Tensor) -> tuple[Tensor, Tensor]:
    """Returns int32 ids `[B, R, J]`, and whether every check held."""
    given = as_dense_tensor(y_true, "y_true")
    if len(given.shape) == 3 and given.shape[2] == 1 and y_pred.shape[1] != 1:
        given = given[..., 0]  # Keras's sparse losses accept a last axis of one.
    shape, dtype = tuple(given.shape), dtype_of(given)
    is_float = keras.backend.is_float_dtype(dtype)
    fix = "Pass token ids [B, T] or [B, R, T] first, not one-hot vectors, and predictions second."
    dense = is_float and len(shape) == 3 and None not in shape and shape == tuple(y_pred.shape)
    if len(shape) not in (2, 3) or dense:
        raise InputError(f"y_true has shape {shape} and y_pred {tuple(y_pred.shape)}. {fix}")
    if dtype in ("float16", "bfloat16"):
        raise InputError(f"y_true is {dtype}, which rounds large ids. Pass integers.")

    ids, valid = ops.cast(given, "int32"), True
    if is_float:
        valid = require(
            ops.cast(ids, dtype) == given,
            "y_true holds fractions. Pass token ids first and predictions second.",
        )
    if len(shape) == 2:
        return ids[:, None], valid
    return ids, valid & require(
        ~_is_one_hot(ids, y_pred), f"y_true holds only zeros and ones. {fix}"
    )


def _is_one_hot(ids: Tensor, y_pred: Tensor) -> Tensor:
    """Whether supposed references `[B, R, J]` look like one-hot vectors `[B, T, V]`."""
    fits = ops.shape(ids)[len(y_pred.shape) - 1] == ops.shape(y_pred)[-1]
    ones = lengths(ids == 1)
    return ops.all((ids == 0) | (ids == 1)) & ops.all(ones <= 1) & (ops.sum(ones) > 1) & fits


def _read_weights(y_pred: Tensor, sample_weight: Any) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the steps `[B, T]` that no mask or zero hides, weights `[B]`, and their validity."""
    step_mask = ops.ones(ops.shape(y_pred)[:2], "bool")
    weights = ops.ones(ops.shape(y_pred)[:1], "float32")
    if (keras_mask := get_keras_mask(y_pred)) is not None:
        step_mask &= ops.convert_to_tensor(keras_mask, "bool")
    if sample_weight is None:
        return step_mask, weights, True
    given = as_float(as_dense_tensor(sample_weight, "sample_weight"))
    if len(given.shape) == 2 and given.shape[1] == 1:
        given = given[:, 0]
    sizes = zip(given.shape, y_pred.shape, strict=False)
    if len(given.shape) > 2 or any(None not in pair and pair[0] != pair[1] for pair in sizes):
        raise InputError(
            f"sample_weight has shape {tuple(given.shape)} but y_pred has {tuple(y_pred.shape)}. "
            "Give [B] to weight sentences, or [B, T] with zeros on padding."
        )
    valid = require(
        ops.isfinite(given), "sample_weight holds NaN or infinity. Give finite weights."
    )
    if len(given.shape) == 2:
        return step_mask & (given != 0), weights, valid
    valid &= require(~(given < 0), "sample_weight is negative. Give weights of 0 or more.")
    return step_mask, weights * given, valid
