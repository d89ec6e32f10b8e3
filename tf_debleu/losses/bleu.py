"""From soft counts to log BLEU, for the losses that differ only in how they count matches."""

import math
from collections.abc import Callable, Sequence

from keras import ops

from tf_debleu.losses import ngrams
from tf_debleu.losses.backends import Tensor
from tf_debleu.losses.log_domain import LOG_ZERO, as_float, log_add
from tf_debleu.losses.pooling import Pooling
from tf_debleu.losses.targets import lengths

# Below this ratio of lengths the brevity penalty, already e^-99, goes on along its tangent.
_SHORTEST_RATIO = 0.01
FOUR_ORDERS = (0.25, 0.25, 0.25, 0.25)


def log_bleu(
    comparison: ngrams.Comparison,
    pooling: Pooling,
    count_matches: Callable[[ngrams.Ngrams], Tensor],
    order_weights: Sequence[float],
    epsilon: float,
) -> Tensor:
    """Returns `log BP + sum_n w_n log(matches_n / total_n + epsilon^n)` for each group, `[G]`.

    The floor shrinks with the order as chance matches do. A fixed 1e-9 would drown an untrained
    model's 4-gram precision, about 1e-17 with 32,000 words, and its gradient with it.
    An order that no reference is long enough to hold is left out.
    """
    orders = list(ngrams.ngrams(comparison, len(order_weights)))
    log_matches = pooling.log_sum(ops.stack([count_matches(order) for order in orders], 1))
    log_totals = pooling.log_sum(ops.stack([order.log_total for order in orders], 1))  # [G, N]
    if pooling.by_sentence:
        # Add-one smoothing above unigrams (Lin and Och, 2004), which is sacrebleu's "add-k".
        log_ones = [LOG_ZERO] + [0.0] * (len(orders) - 1)
        log_matches, log_totals = log_add(log_matches, log_ones), log_add(log_totals, log_ones)

    log_epsilon = log_of_epsilon(epsilon)
    log_precisions = log_add(
        log_matches - ops.maximum(log_totals, log_epsilon),
        [n * log_epsilon for n in range(1, len(orders) + 1)],
    )
    if not pooling.by_sentence:
        held = pooling.sum(ops.stack([ops.sum(lengths(o.mask), 1) for o in orders], 1))
        log_precisions = ops.where(held > 0, log_precisions, 0.0)
    weighted = ops.sum(log_precisions * as_float(order_weights), 1)
    return weighted + _log_brevity_penalty(comparison, pooling)


def log_of_epsilon(epsilon: float) -> float:
    return math.log(max(epsilon, 1e-300))


def _log_brevity_penalty(comparison: ngrams.Comparison, pooling: Pooling) -> Tensor:
    reference_lengths = ngrams.of_reference(
        lengths(comparison.targets.word_mask), ngrams.closest_reference(comparison)
    )
    pooled = pooling.sum(ops.stack([ngrams.hypothesis_lengths(comparison), reference_lengths], 1))
    ratio = ops.divide_no_nan(pooled[:, 0], pooled[:, 1])
    below = ops.minimum(ratio - _SHORTEST_RATIO, 0.0)
    log_penalty = 1 - 1 / ops.maximum(ratio, _SHORTEST_RATIO) + below / _SHORTEST_RATIO**2
    return ops.where(pooled[:, 0] < pooled[:, 1], log_penalty, 0.0)
