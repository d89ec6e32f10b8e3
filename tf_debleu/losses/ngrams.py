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
    log_total: Tensor  # [A]: the log of the expected number of n-grams in the hypothesis
    targets: Targets

    def in_references(self) -> Tensor:
        """`[A, R]`: how many n-grams each reference has."""
        return lengths(self.targets.tokens_by_answer(self.mask))


def ids_to_score(targets: Targets, eos_id: int | None) -> Tensor:
    """`[B, K]`: the references side by side, and then `eos_id` if there is one."""
    size, references, positions = ops.shape(targets.ids)
    ids = ops.reshape(targets.ids, [size, references * positions])
    return ids if eos_id is None else backend.pad(ids, [[0, 0], [0, 1]], eos_id)


def compare(targets: Targets, table: Tensor, eos_id: int | None) -> Comparison:
    """Reads each step's log-probabilities of `ids_to_score`, `table` `[B, T, K]`.

    With an `eos_id`, the probabilities of the end token give the hypothesis a soft length.
    """
    size, references, positions = ops.shape(targets.ids)
    steps, step_mask, log_probs = ops.shape(table)[1], targets.step_mask, table
    if eos_id is not None:
        log_probs = backend.slice(table, [0, 0, 0], [size, steps, references * positions])
    log_probs = ops.reshape(log_probs, [size, steps, references, positions])
    real = targets.within_answers(step_mask[:, :, None, None] & targets.word_mask[:, None])
    log_probs = ops.where(real, ops.maximum(log_probs, LOG_ZERO), LOG_ZERO)
    if eos_id is None:
        return Comparison(targets, log_probs, None, log_of_mask(step_mask))

    # 1 - p(end) can round to 0 while words still have some probability, and a precision would then
    # exceed 1. So the summed probability of the references' words is its lower bound.
    _, _, share = next(_reference_counts(targets))
    log_some_word = log_sum(log_probs + safe_log(share)[:, None], (2, 3))
    log_goes_on = backend.maximum(safe_log(-ops.expm1(table[:, :, -1])), log_some_word)
    log_goes_on = ops.where(step_mask, log_goes_on, 0)
    before = backend.pad(targets.steps_by_answer(log_goes_on), [[0, 0], [1, 0]])[:, :-1]  # [A, T]
    log_reached = ops.cumsum(before, 1)
    if targets.answers is not None:
        own_steps = targets.steps_by_answer(step_mask)
        log_reached = targets.summed_by_row(ops.where(own_steps, log_reached, 0))
    log_is_word = ops.where(step_mask, log_reached + log_goes_on, LOG_ZERO)
    return Comparison(targets, log_probs, log_reached, log_is_word)


def ngrams(comparison: Comparison, max_order: int) -> Iterator[Ngrams]:
    """Yields orders 1 to `max_order`, each made from the last by one shifted sum."""
    targets, log_probs = comparison.targets, started_log_probs(comparison)
    step_mask = starts = targets.step_mask
    for shift, counts in zip(range(max_order), _reference_counts(targets), strict=False):
        if shift:
            log_probs = _crop(log_probs, 0, 1) + _crop(comparison.log_probs, shift, 0)
            starts = starts[:, :-1] & step_mask[:, shift:]
            if targets.answers is not None:
                numbers = targets.answers.of_steps
                starts = starts & (numbers[:, :-shift] == numbers[:, shift:])
        # An n-gram exists if its last step is a word.
        log_exists = ops.where(starts, comparison.log_is_word[:, shift:], LOG_ZERO)
        log_total = log_sum(targets.steps_by_answer(log_exists, LOG_ZERO), 1)
        yield Ngrams(log_probs, *counts, step_mask=starts, log_total=log_total, targets=targets)


def started_log_probs(comparison: Comparison) -> Tensor:
    """`[B, T, R, J]`: log P(the hypothesis reaches step t and has word (r, j) there)."""
    if comparison.log_reached is None:
        return comparison.log_probs
    return comparison.log_probs + comparison.log_reached[:, :, None, None]


def log_expected_matches(order: Ngrams) -> Tensor:
    """`[A]`: log of `sum_g sum_t q_t(g) min(1, C(g) / (1 + sum_{t' != t} q_t'(g)))`."""
    scale = log_scale(order.log_probs, (1, 2, 3))
    scaled_probs = ops.exp(order.log_probs - scale)
    probs = scaled_probs * ops.exp(scale)  # Underflow is harmless, as this is only added to 1.
    copies = 1 + (ops.sum(probs, 1, keepdims=True) - probs)
    clipped = ops.sum(scaled_probs / backend.maximum(copies, order.limit[:, None]), 1)
    matches = ops.sum(order.targets.tokens_by_answer(clipped * (order.limit * order.share)), (1, 2))
    return order.targets.repeated(scale[:, 0, 0, 0]) + safe_log(matches)


def log_clipped_counts(order: Ngrams) -> Tensor:
    """`[A]`: log of `sum_g min(sum_t q_t(g), C(g))`, which clips after the expectation."""
    log_counts = -backend.maximum(-log_sum(order.log_probs, 1), -safe_log(order.limit))
    log_shares = log_counts + safe_log(order.share)
    return log_sum(order.targets.tokens_by_answer(log_shares, LOG_ZERO), (1, 2))


def hypothesis_lengths(comparison: Comparison) -> Tensor:
    """`[A]`, in expectation."""
    return ops.sum(comparison.targets.steps_by_answer(ops.exp(comparison.log_is_word)), 1)


def reference_lengths(targets: Targets) -> Tensor:
    """`[A, R]`, without the end token."""
    return lengths(targets.tokens_by_answer(targets.word_mask))


def closest_reference(comparison: Comparison) -> Tensor:
    """`[A, R]`: the reference nearest in length, and the shorter of two, as in sacrebleu."""
    gaps = reference_lengths(comparison.targets) - hypothesis_lengths(comparison)[:, None]
    # Rounded, or an error in the last bit of a soft length would decide a tie.
    gaps = ops.round(1e3 * gaps)
    return best_reference(comparison.targets, ops.abs(gaps) + 0.5 * as_float(gaps > 0))


def best_reference(targets: Targets, costs: Tensor) -> Tensor:
    """`[A, R]`: true at the first reference with the lowest cost. Padding never wins."""
    real = ops.any(targets.tokens_by_answer(targets.token_mask), 2)
    scores = ops.where(real, -ops.stop_gradient(costs), -math.inf)
    # `argmin` would fail on the empty batch of an idle replica, and breaks ties in no fixed way.
    best = ~(scores < largest(scores, 1, -math.inf, keepdims=True))
    return best & (ops.cumsum(as_float(best), 1) == 1)


def of_reference(values: Tensor, chosen: Tensor) -> Tensor:
    """Picks the values of the reference `chosen` `[A, R]` from `[A, R]` or `[A, N, R]`."""
    return ops.sum(values * as_float(chosen if len(values.shape) == 2 else chosen[:, None]), -1)


def _crop(table: Tensor, first: int, last: int) -> Tensor:
    """Drops the `first` and `last` steps and positions of `[B, T, R, J]`."""
    size, steps, references, positions = ops.shape(table)
    steps_left, positions_left = (_at_least_zero(n - first - last) for n in (steps, positions))
    step, position = (first - _at_least_zero(first - n) for n in (steps, positions))
    sizes = [size, steps_left, references, positions_left]
    return backend.slice(table, [0, step, 0, position], sizes)


def _at_least_zero(size: int | Tensor) -> int | Tensor:
    """Keeps a static size a Python int, because JAX cannot slice by a tensor's value."""
    return max(size, 0) if isinstance(size, int) else ops.maximum(size, 0)


def _reference_counts(targets: Targets) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Yields `mask`, `limit` and `share` of `Ngrams` for orders 1, 2, ... without end."""
    ids, word_mask = targets.ids, targets.word_mask
    same_word = ids[:, :, :, None, None] == ids[:, None, None]  # [B, R, J, R, J]
    same_word &= word_mask[:, None, None]
    if targets.answers is not None:
        numbers = targets.answers.of_tokens
        same_word &= numbers[:, :, :, None, None] == numbers[:, None, None]
    same, mask, shift = same_word, word_mask, 0
    while True:
        counts = lengths(same)  # [B, R, J, R]
        share = ops.divide_no_nan(as_float(mask), ops.sum(counts, -1))
        yield mask, largest(counts, -1, 0), share
        shift += 1
        same = same[:, :, :-1, :, :-1] & same_word[:, :, shift:, :, shift:]
        mask = mask[:, :, :-1] & word_mask[:, :, shift:]
