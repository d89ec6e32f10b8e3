"""The soft n-gram counts that the losses share. Steps are taken to be independent."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import tensorflow as tf

from tf_debleu.losses.log_domain import LOG_ZERO, log_scale, log_sum, safe_log
from tf_debleu.losses.targets import Targets, lengths


class Comparison(NamedTuple):
    """All that a loss knows of a batch. No tensor here grows with the vocabulary."""

    targets: Targets
    # [B, T, R, J]: that step t is word j of reference r. LOG_ZERO on padding of either.
    log_probs: tf.Tensor
    # [B, T]: that the hypothesis has not ended before step t. None if its length is fixed.
    log_reached: tf.Tensor | None
    # [B, T]: that step t is a word of the hypothesis.
    log_is_word: tf.Tensor
    # [B, T, R, J]: as `log_probs` with nothing masked, so the end token has its own too.
    token_log_probs: tf.Tensor


class Ngrams(NamedTuple):
    """One order. `T` and `J` now count the places where an n-gram can start."""

    log_probs: tf.Tensor  # [B, T, R, J]: that the n-gram at step t is the one at (r, j)
    mask: tf.Tensor  # [B, R, J]: the references' real n-grams
    limit: tf.Tensor  # [B, R, J]: the most times that any one reference holds it
    share: tf.Tensor  # [B, R, J]: 1 / its copies in all references, so that it is summed once
    step_mask: tf.Tensor  # [B, T]: the steps that start an n-gram free of padding
    log_total: tf.Tensor  # [B]: the expected number of n-grams in the hypothesis


def compare_with(
    targets: Targets, log_probs_at: Callable[[tf.Tensor], tf.Tensor], eos_id: int | None
) -> Comparison:
    """`log_probs_at` maps ids `[B, N]` to their log-probabilities at every step, `[B, T, N]`."""
    size, references, positions = tf.unstack(tf.shape(targets.ids))
    ids = tf.reshape(targets.ids, [size, references * positions])
    end_log_probs = None
    if eos_id is None:
        log_probs = log_probs_at(ids)
    else:
        ids = tf.pad(ids, [[0, 0], [0, 1]], constant_values=eos_id)
        log_probs, end_log_probs = tf.split(log_probs_at(ids), [-1, 1], 2)
        end_log_probs = tf.squeeze(end_log_probs, 2)
    shape = [size, tf.shape(log_probs)[1], references, positions]
    return compare(targets, tf.reshape(log_probs, shape), end_log_probs)


def compare(
    targets: Targets, log_probs: tf.Tensor, end_log_probs: tf.Tensor | None = None
) -> Comparison:
    """Masks `log_probs` `[B, T, R, J]`, and turns `end_log_probs` `[B, T]` into a soft length."""
    step_mask, given = targets.step_mask, log_probs
    real = step_mask[:, :, None, None] & targets.word_mask[:, None]
    log_probs = tf.where(real, tf.maximum(log_probs, LOG_ZERO), LOG_ZERO)
    if end_log_probs is None:
        return Comparison(targets, log_probs, None, tf.where(step_mask, 0.0, LOG_ZERO), given)

    # 1 - p(end) rounds to 0 while words still have some probability. Their sum bounds it from
    # below, which keeps every precision at 1 or less.
    _, _, share = next(_reference_counts(targets))
    log_some_word = log_sum(log_probs + safe_log(share)[:, None], [2, 3])
    log_goes_on = tf.maximum(safe_log(-tf.math.expm1(end_log_probs)), log_some_word)
    log_goes_on = tf.where(step_mask, log_goes_on, 0.0)
    log_reached = tf.cumsum(log_goes_on, 1, exclusive=True)
    log_is_word = tf.where(step_mask, log_reached + log_goes_on, LOG_ZERO)
    return Comparison(targets, log_probs, log_reached, log_is_word, given)


def ngrams(comparison: Comparison, max_order: int) -> Iterator[Ngrams]:
    """Yields orders 1 to `max_order`, each made from the last by one shifted sum."""
    log_probs = started_log_probs(comparison)
    step_mask = starts = comparison.targets.step_mask
    for shift, counts in zip(range(max_order), _reference_counts(comparison.targets), strict=False):
        if shift:
            log_probs = _crop(log_probs, 0, 1) + _crop(comparison.log_probs, shift, 0)
            starts = starts[:, :-1] & step_mask[:, shift:]
        # An n-gram exists if its last step is a word.
        log_exists = tf.where(starts, comparison.log_is_word[:, shift:], LOG_ZERO)
        yield Ngrams(log_probs, *counts, step_mask=starts, log_total=log_sum(log_exists, 1))


def started_log_probs(comparison: Comparison) -> tf.Tensor:
    """`[B, T, R, J]`: that the hypothesis reaches step t, and has word (r, j) there."""
    if comparison.log_reached is None:
        return comparison.log_probs
    return comparison.log_probs + comparison.log_reached[:, :, None, None]


def log_expected_matches(order: Ngrams) -> tf.Tensor:
    """`[B]`: log of `sum_g sum_t q_t(g) min(1, C(g) / (1 + sum_{t' != t} q_t'(g)))`."""
    scale = log_scale(order.log_probs, [1, 2, 3])
    scaled_probs = tf.exp(order.log_probs - scale)
    probs = scaled_probs * tf.exp(scale)  # May underflow: beside the 1 below, that is harmless.
    copies = 1 + (tf.reduce_sum(probs, 1, keepdims=True) - probs)
    clipped = tf.reduce_sum(scaled_probs / tf.maximum(copies, order.limit[:, None]), 1)
    matches = tf.reduce_sum(clipped * (order.limit * order.share), [1, 2])
    return scale[:, 0, 0, 0] + safe_log(matches)


def log_clipped_counts(order: Ngrams) -> tf.Tensor:
    """`[B]`: log of `sum_g min(sum_t q_t(g), C(g))`, which clips after the expectation."""
    log_counts = tf.minimum(log_sum(order.log_probs, 1), safe_log(order.limit))
    return log_sum(log_counts + safe_log(order.share), [1, 2])


def hypothesis_lengths(comparison: Comparison) -> tf.Tensor:
    return tf.reduce_sum(tf.exp(comparison.log_is_word), 1)


def closest_reference(comparison: Comparison) -> tf.Tensor:
    """`[B]`: the reference nearest in length, and the shorter of two, as in sacrebleu."""
    reference_lengths = lengths(comparison.targets.word_mask)  # [B, R]
    # Rounded, or an error in the last bit of a soft length would decide a tie.
    gaps = tf.round(1e3 * (reference_lengths - hypothesis_lengths(comparison)[:, None]))
    return best_reference(comparison.targets, tf.abs(gaps) + 0.5 * tf.cast(gaps > 0, tf.float32))


def best_reference(targets: Targets, costs: tf.Tensor) -> tf.Tensor:
    """`[B]`: the reference with the least of `costs` `[B, R]`, passing over those of padding."""
    costs = tf.where(tf.reduce_any(targets.token_mask, 2), costs, tf.float32.max)
    # Not `argmin`, which refuses the batch `[0, 0]` of an idle replica and may break ties anyhow.
    best = costs <= tf.reduce_min(costs, 1, keepdims=True)
    last = tf.shape(costs)[1] - 1
    return tf.reduce_min(tf.where(best, tf.range(last + 1), last), 1)


def of_reference(values: tf.Tensor, reference: tf.Tensor) -> tf.Tensor:
    """Picks `values[b, ..., reference[b]]` from `[B, R]` or `[B, N, R]`."""
    chosen = tf.one_hot(reference, tf.shape(values)[-1])
    return tf.reduce_sum(values * (chosen if values.shape.rank == 2 else chosen[:, None]), -1)


def _crop(table: tf.Tensor, first: int, last: int) -> tf.Tensor:
    """Drops the `first` and `last` steps and positions of `[B, T, R, J]`.

    `tf.slice` has a gradient ten times cheaper than that of indexing.
    """
    shape, cropped = tf.shape(table), tf.constant([0, 1, 0, 1])
    sizes = tf.maximum(shape - (first + last) * cropped, 0)
    return tf.slice(table, tf.minimum(first * cropped, shape), sizes)


def _reference_counts(targets: Targets) -> Iterator[tuple[tf.Tensor, tf.Tensor, tf.Tensor]]:
    """Yields `mask`, `limit` and `share` of `Ngrams` for orders 1, 2, ... without end."""
    ids, word_mask = targets.ids, targets.word_mask
    same_word = ids[:, :, :, None, None] == ids[:, None, None]  # [B, R, J, R, J]
    same_word &= word_mask[:, None, None]
    same, mask, shift = same_word, word_mask, 0
    while True:
        counts = lengths(same)  # [B, R, J, R]
        share = tf.math.divide_no_nan(tf.cast(mask, tf.float32), tf.reduce_sum(counts, -1))
        yield mask, tf.reduce_max(counts, -1), share
        shift += 1
        same = same[:, :, :-1, :, :-1] & same_word[:, :, shift:, :, shift:]
        mask = mask[:, :, :-1] & word_mask[:, :, shift:]
