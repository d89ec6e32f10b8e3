"""The bag-of-n-grams loss of Shao et al."""

from collections.abc import Sequence

import keras
from keras import ops

from tf_debleu.losses import ngrams
from tf_debleu.losses.backends import Tensor
from tf_debleu.losses.base import BigramLoss
from tf_debleu.losses.log_domain import as_float
from tf_debleu.losses.pooling import Pooling

# Keeps the gradient finite when both bags are nearly empty.
_SMALLEST_SIZE = 1e-9


def bag_of_ngrams(
    comparison: ngrams.Comparison, weights: Sequence[float] = (0.0, 1.0), pooling: str = "sentence"
) -> Tensor:
    """`BagOfNgramsLoss`, as a function of the log-probabilities of the references' words."""
    pool = Pooling.of(comparison.targets, pooling)
    closest = ngrams.closest_reference(comparison)
    matches, sizes = [], []
    for order in ngrams.ngrams(comparison, len(weights)):
        matches.append(ops.exp(ngrams.log_clipped_counts(order)))
        sizes.append(ops.exp(order.log_total) + ngrams.of_reference(order.in_references(), closest))
    overlaps = 2 * pool.sum(ops.stack(matches, 1))  # [G, N]
    overlaps = overlaps / ops.maximum(pool.sum(ops.stack(sizes, 1)), _SMALLEST_SIZE)
    return pool.mean(-ops.sum(overlaps * as_float(weights), 1))


@keras.saving.register_keras_serializable("tf_debleu")
class BagOfNgramsLoss(BigramLoss):
    """The overlap of the expected bag of n-grams with the reference's, from -1 to 0.

        M_n  = sum_g min(sum_t q_t(g), C(g))
        loss = -sum_n weights[n] * 2 M_n / (hypothesis n-grams + reference n-grams)

    Each term is the bags' L1 distance over their joint size, less 1. Arguments are those of
    `DEBLEULoss`, but the defaults are the authors': sentence pooling, and `weights=None` puts
    all weight on `max_order`, which is 2.

    Reference: Shao et al., as released in ictnlp/BoN-NAT.
    """

    @staticmethod
    def default_weights(max_order: int) -> list[float]:
        return [0.0] * (max_order - 1) + [1.0]

    def score(self, comparison: ngrams.Comparison) -> Tensor:
        return bag_of_ngrams(comparison, self.weights, self.pooling)
