"""The lower bound on expected BLEU of Zhukov, Golikov and Kretov."""

from collections.abc import Sequence

import keras
from keras import ops

from tf_debleu.losses.backends import Tensor
from tf_debleu.losses.base import SequenceLoss
from tf_debleu.losses.bleu import FOUR_ORDERS, log_bleu
from tf_debleu.losses.ngrams import Comparison, log_expected_matches
from tf_debleu.losses.pooling import Pooling


def lower_bound(
    comparison: Comparison,
    weights: Sequence[float] = FOUR_ORDERS,
    epsilon: float = 1e-9,
    pooling: str = "corpus",
) -> Tensor:
    """`BLEULowerBoundLoss`, as a function of the log-probabilities of the references' words."""
    pool = Pooling.of(comparison.targets, pooling)
    return pool.mean(-ops.exp(log_bleu(comparison, pool, log_expected_matches, weights, epsilon)))


@keras.saving.register_keras_serializable("tf_debleu")
class BLEULowerBoundLoss(SequenceLoss):
    """`-BP * prod_n P_n^weights[n]`, from -1 to 0, with the counts and arguments of `DEBLEULoss`.

    Without the log, the gradient is DEBLEU's times the score, so it needs a pretrained model.
    The authors' brevity penalty is a constant; here, with `eos_id`, it has a gradient.

    Reference: Zhukov et al. (2017), as released in deepmipt/expected_bleu.
    """

    def score(self, comparison: Comparison) -> Tensor:
        return lower_bound(comparison, self.weights, self.epsilon, self.pooling)
