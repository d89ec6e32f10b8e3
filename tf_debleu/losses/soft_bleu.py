"""BLEU with probabilities in the place of counts."""

from collections.abc import Sequence

import keras

from tf_debleu.losses.backends import Tensor
from tf_debleu.losses.base import SequenceLoss
from tf_debleu.losses.bleu import FOUR_ORDERS, log_bleu
from tf_debleu.losses.ngrams import Comparison, log_clipped_counts
from tf_debleu.losses.pooling import Pooling


def soft_bleu(
    comparison: Comparison,
    weights: Sequence[float] = FOUR_ORDERS,
    epsilon: float = 1e-9,
    pooling: str = "corpus",
) -> Tensor:
    """`SoftBLEULoss`, as a function of the log-probabilities of the references' words."""
    pool = Pooling.of(comparison.targets, pooling)
    return pool.mean(-log_bleu(comparison, pool, log_clipped_counts, weights, epsilon))


@keras.saving.register_keras_serializable("tf_debleu")
class SoftBLEULoss(SequenceLoss):
    """`DEBLEULoss`, with its arguments, but with matches `O_n = sum_g min(sum_t q_t(g), C(g))`.

    Clipping the expected count overrates the expected clipped count: a word spread thinly over
    many steps earns a full match.

    The idea is that of Casas et al. (2018). The formula is ours, not theirs.
    """

    def score(self, comparison: Comparison) -> Tensor:
        return soft_bleu(comparison, self.weights, self.epsilon, self.pooling)
