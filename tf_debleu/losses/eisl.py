"""The edit-invariant sequence loss of Liu et al."""

from collections.abc import Sequence

import keras
from keras import ops

from tf_debleu.losses import ngrams
from tf_debleu.losses.backends import Tensor
from tf_debleu.losses.base import BigramLoss
from tf_debleu.losses.log_domain import LOG_ZERO, as_float, log_sum
from tf_debleu.losses.pooling import Pooling
from tf_debleu.losses.targets import lengths

_LOWEST_LOG_PROB = -20.0  # The authors' floor.


def eisl(
    comparison: ngrams.Comparison, weights: Sequence[float] = (0.5, 0.5), pooling: str = "sentence"
) -> Tensor:
    """`EISLLoss`, as a function of the log-probabilities of the references' words."""
    pool = Pooling.of(comparison.targets, pooling)
    costs, counts = _ngram_costs(comparison, len(weights))  # [A, N, R]
    order_weights = as_float(weights)
    per_reference = ops.divide_no_nan(costs, counts) * order_weights[:, None]
    best = ngrams.best_reference(comparison.targets, ops.sum(per_reference, 1))
    means = ops.divide_no_nan(
        pool.sum(ngrams.of_reference(costs, best)),
        pool.sum(ngrams.of_reference(counts, best)),
    )
    return pool.mean(ops.sum(means * order_weights, 1))


@keras.saving.register_keras_serializable("tf_debleu")
class EISLLoss(BigramLoss):
    """The cross-entropy of each reference n-gram, at the steps where it fits best.

        a[t, j] = mean_{k<n} max(log p[t + k, reference[j + k]], -20)
        loss    = -sum_n weights[n] * mean_j sum_t softmax_t(a[t, j]) * a[t, j]

    The authors add Gumbel noise inside the softmax. We leave it out, so that the loss depends on
    neither padding nor replicas. Nothing is clipped, and nothing penalises extra words. Of
    several references the best counts. Arguments are those of `DEBLEULoss`, but the defaults are
    the authors': orders 1 and 2, and sentence pooling.

    Reference: Liu et al., as released in guangyliu/EISL.
    """

    def score(self, comparison: ngrams.Comparison) -> Tensor:
        return eisl(comparison, self.weights, self.pooling)


def _ngram_costs(comparison: ngrams.Comparison, max_order: int) -> tuple[Tensor, Tensor]:
    """Returns the summed cost of each reference's n-grams, and their number: `[A, N, R]` each."""
    floored = comparison._replace(log_probs=ops.maximum(comparison.log_probs, _LOWEST_LOG_PROB))
    if comparison.log_reached is not None:
        floored = floored._replace(
            log_reached=ops.maximum(comparison.log_reached, _LOWEST_LOG_PROB)
        )
    targets, costs, counts = comparison.targets, [], []
    for n, order in enumerate(ngrams.ngrams(floored, max_order), 1):
        fits = order.log_probs / n
        pairs = targets.within_answers(order.step_mask[:, :, None, None] & order.mask[:, None])
        scores = ops.where(pairs, fits, LOG_ZERO)
        attention = ops.exp(scores - log_sum(scores, 1)[:, None])
        mask = ops.any(pairs, 1)
        best_fits = ops.where(mask, ops.sum(attention * fits, 1), 0)
        costs.append(-ops.sum(targets.tokens_by_answer(best_fits), 2))
        counts.append(lengths(targets.tokens_by_answer(mask)))
    return ops.stack(costs, 1), ops.stack(counts, 1)
