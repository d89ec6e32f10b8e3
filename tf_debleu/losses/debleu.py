"""Differentiable expected BLEU."""

from collections.abc import Sequence

import keras

from tf_debleu.losses.backends import Tensor
from tf_debleu.losses.base import SequenceLoss
from tf_debleu.losses.bleu import FOUR_ORDERS, log_bleu
from tf_debleu.losses.ngrams import Comparison, log_expected_matches
from tf_debleu.losses.pooling import Pooling


def debleu(
    comparison: Comparison,
    weights: Sequence[float] = FOUR_ORDERS,
    epsilon: float = 1e-9,
    pooling: str = "corpus",
) -> Tensor:
    """`DEBLEULoss`, as a function of the log-probabilities of the references' words."""
    pool = Pooling.of(comparison.targets, pooling)
    return pool.mean(-log_bleu(comparison, pool, log_expected_matches, weights, epsilon))


@keras.saving.register_keras_serializable("tf_debleu")
class DEBLEULoss(SequenceLoss):
    """The negative log of an approximate expected BLEU.

    For order n, step t and each distinct reference n-gram g, which a reference holds C(g) times:

        q_t(g) = prod_{k<n} p[t + k, g[k]]
        O_n    = sum_g sum_t q_t(g) * min(1, C(g) / (1 + sum_{t' != t} q_t'(g)))
        loss   = -log BP - sum_n weights[n] * log(O_n / hypothesis n-grams + epsilon^n)

    On one-hot predictions, `100 * exp(-loss)` is BLEU. A call takes ids `[B, T]`, or
    `[B, R, T]` for several references, and predictions `[B, T, V]`. It returns a float32 scalar;
    under a distribution strategy, this replica's share of the global batch's loss.

    Args:
        max_order: the longest n-gram.
        weights: one for each order, unigrams first. `None` is uniform.
        from_logits: whether predictions are logits, not probabilities.
        pad_id: the padding id of `y_true`, or `None`. The id -100, a Keras mask, and zeros in a
            `[B, T]` `sample_weight` also mark padding. A `[B]` `sample_weight` weights sentences.
        epsilon: keeps the loss finite when an order has no match.
        pooling: `"corpus"` sums counts over the global batch before the log. `"sentence"`
            averages the sentences' losses, with add-one smoothing above unigrams.
        eos_id: the end token. The hypothesis then ends where the model ends it, and the brevity
            penalty BP applies. With `None` it has the reference's length.
        cross_entropy_weight: adds this much of the mean cross-entropy per token.

    Reference: Wang et al. (2019), "Differentiable Expected BLEU for Text Generation".
    """

    def score(self, comparison: Comparison) -> Tensor:
        return debleu(comparison, self.weights, self.epsilon, self.pooling)
