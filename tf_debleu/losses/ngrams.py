"""The soft n-gram counts that the losses share. Steps are taken to be independent."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from keras import ops

from tf_debleu.losses.backends import Tensor, backend
from tf_debleu.losses.log_domain import (
    LOG_ZERO,
    as_float,
    largest,
    log_of_mask,
    log_scale,
    log_sum,
    safe_log,
)
from tf_debleu.losses.targets import Targets, lengths


class Comparison(NamedTuple):
    """The input of every loss: log-probabilities, none of which has a vocabulary axis."""

    targets: Targets
    # [B, T, R, J]: log P(step t is word j of reference r). LOG_ZERO on padding of either.
    log_probs: Tensor
    # [B, T]: log P(the hypothesis has not ended before step t). None if its length is fixed.
    log_reached: Tensor | None
    # [B, T]: log P(step t is a word of the hypothesis).
    log_is_word: Tensor


class Ngrams(NamedTuple):
    """The n-grams of one order. Here `T` and `J` count the places where one can start."""

    log_probs: Tensor  # [B, T, R, J]: log P(the n-gram at step t is the one at (r, j))
    mask: Tensor  # [B, R, J]: the references' real n-grams
    limit: Tensor  # [B, R, J]: the most times that any one reference holds it
    share: Tensor  # [B, R, J]: 1 / its copies in all references, so that it is summed once
    step_mask: Tensor  # [B, T]: the steps that start an n-gram free of padding
    log_total: Tensor  # [B]: the log of the expected number of n-grams in the hypothesis


def ids_to_score(targets: Targets, eos_id: int | None) -> Tensor:
    """`[B, K]`: the references side by side, and then `eos_id` if there is one."""
    size, references, positions = ops.shape(targets.ids)
    ids = ops.reshape(targets.ids, [size, references * positions])
    return ids if eos_id is None else ops.pad(ids, [[0, 0], [0, 1]], constant_values=eos_id)


def compare(targets: Targets, table: Tensor, eos_id: int | None) -> Comparison:
    """Reads each step's log-probabilities of `ids_to_score`, `table` `[B, T, K]`.

    With an `eos_id`, the probabilities of the end token give the hypothesis a soft length.
    """
    size, references, positions = ops.shape(targets.ids)
    steps, step_mask, log_probs = ops.shape(table)[1], targets.step_mask, table
    if eos_id is not None:
        log_probs = ops.slice(table, [0, 0, 0], [size, steps, references * positions])
    log_probs = ops.reshape(log_probs, [size, steps, references, positions])
    real = step_mask[:, :, None, None] & targets.word_mask[:, None]
    log_probs = ops.where(real, ops.maximum(log_probs, LOG_ZERO), LOG_ZERO)
    if eos_id is None:
        return Comparison(targets, log_probs, None, log_of_mask(step_mask))

    # 1 - p(end) can round to 0 while words still have some probability, and a precision would then
    # exceed 1. So the summed probability of the references' words is its lower bound.
    _, _, share = next(_reference_counts(targets))
    log_some_word = log_sum(log_probs + safe_log(share)[:, None], (2, 3))
    log_goes_on = backend.maximum(safe_log(-ops.expm1(table[:, :, -1])), log_some_word)
    log_goes_on = ops.where(step_mask, log_goes_on, 0.0)
    log_reached = ops.cumsum(ops.pad(log_goes_on, [[0, 0], [1, 0]])[:, :-1], 1)
    log_is_word = ops.where(step_mask, log_reached + log_goes_on, LOG_ZERO)
    return Comparison(targets, log_probs, log_reached, log_is_word)


def ngrams(comparison: Comparison, max_order: int) -> Iterator[Ngrams]:
    """Yields orders 1 to `max_order`, each made from the last by one shifted sum."""
    log_probs = started_log_probs(comparison)
    step_mask = starts = comparison.targets.step_mask
    for shift, counts in zip(range(max_order), _reference_counts(comparison.targets), strict=False):
        if shift:
            log_probs = _crop(log_probs, 0, 1) + _crop(comparison.log_probs, shift, 0)
            starts = starts[:, :-1] & step_mask[:, shift:]
        # An n-gram exists if its last step is a word.
        log_exists = ops.where(starts, comparison.log_is_word[:, shift:], LOG_ZERO)
        yield Ngrams(log_probs, *counts, step_mask=starts, log_total=log_sum(log_exists, 1))


def started_log_probs(comparison: Comparison) -> Tensor:
    """`[B, T, R, J]`: log P(the hypothesis reaches step t and has word (r, j) there)."""
    if comparison.log_reached is None:
        return comparison.log_probs
    return comparison.log_probs + comparison.log_reached[:, :, None, None]


def log_expected_matches(order: Ngrams) -> Tensor:
    """`[B]`: log of `sum_g sum_t q_t(g) min(1, C(g) / (1 + sum_{t' != t} q_t'(g)))`."""
    scale = log_scale(order.log_probs, (1, 2, 3))
    scaled_probs = ops.exp(order.log_probs - scale)
    probs = scaled_probs * ops.exp(scale)  # Underflow is harmless, as this is only added to 1.
    copies = 1 + (ops.sum(probs, 1, keepdims=True) - probs)
    clipped = ops.sum(scaled_probs / backend.maximum(copies, order.limit[:, None]), 1)
    matches = ops.sum(clipped * (order.limit * order.share), (1, 2))
    return scale[:, 0, 0, 0] + safe_log(matches)


def log_clipped_counts(order: Ngrams) -> Tensor:
    """`[B]`: log of `sum_g min(sum_t q_t(g), C(g))`, which clips after the expectation."""
    log_counts = -backend.maximum(-log_sum(order.log_probs, 1), -safe_log(order.limit))
    return log_sum(log_counts + safe_log(order.share), (1, 2))


def hypothesis_lengths(comparison: Comparison) -> Tensor:
    return ops.sum(ops.exp(comparison.log_is_word), 1)


def closest_reference(comparison: Comparison) -> Tensor:
    """`[B, R]`: the reference nearest in length, and the shorter of two, as in sacrebleu."""
    reference_lengths = lengths(comparison.targets.word_mask)  # [B, R]
    # Rounded, or an error in the last bit of a soft length would decide a tie.
    gaps = ops.round(1e3 * (reference_lengths - hypothesis_lengths(comparison)[:, None]))
    return best_reference(comparison.targets, ops.abs(gaps) + 0.5 * as_float(gaps > 0))


def best_reference(targets: Targets, costs: Tensor) -> Tensor:
    """`[B, R]`: true at the first reference with the lowest cost. Padding never wins."""
    scores = ops.where(ops.any(targets.token_mask, 2), -ops.stop_gradient(costs), -math.inf)
    # `argmin` would fail on the empty batch of an idle replica, and breaks ties in no fixed way.
    best = ~(scores < largest(scores, 1, -math.inf, keepdims=True))
    return best & (ops.cumsum(as_float(best), 1) == 1)


def of_reference(values: Tensor, chosen: Tensor) -> Tensor:
    """Picks the values of the reference `chosen` `[B, R]` from `[B, R]` or `[B, N, R]`."""
    return ops.sum(values * as_float(chosen if len(values.shape) == 2 else chosen[:, None]), -1)


def _crop(table: Tensor, first: int, last: int) -> Tensor:
    """Drops the `first` and `last` steps and positions of `[B, T, R, J]`.

    In TensorFlow, `slice` has a gradient ten times cheaper than that of indexing.
    """
    size, steps, references, positions = ops.shape(table)
    steps_left, positions_left = (_at_least_zero(n - first - last) for n in (steps, positions))
    step, position = (first - _at_least_zero(first - n) for n in (steps, positions))
    return ops.slice(table, [0, step, 0, position], [size, steps_left, references, positions_left])


def _at_least_zero(size: int | Tensor) -> int | Tensor:
    """Keeps a static size a Python int, because JAX cannot slice by a tensor's value."""
    return max(size, 0) if isinstance(size, int) else ops.maximum(size, 0)


def _reference_counts(targets: Targets) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Yields `mask`, `limit` and `share` of `Ngrams` for orders 1, 2, ... without end."""
    ids, word_mask = targets.ids, targets.word_mask
    same_word = ids[:, :, :, None, None] == ids[:, None, None]  # [B, R, J, R, J]
    same_word &= word_mask[:, None, None]
    same, mask, shift = same_word, word_mask, 0
    while True:
        counts = lengths(same)  # [B, R, J, R]
        share = ops.divide_no_nan(as_float(mask), ops.sum(counts, -1))
        yield mask, largest(counts, -1, 0.0), share
        shift += 1
        same = same[:, :, :-1, :, :-1] & same_word[:, :, shift:, :, shift:]
        mask = mask[:, :, :-1] & word_mask[:, :, shift:]
